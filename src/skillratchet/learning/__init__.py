"""The ladder: from failures to edits, and from edits to a proven version."""
