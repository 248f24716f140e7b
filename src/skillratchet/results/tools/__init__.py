"""The files that particular tools write."""
