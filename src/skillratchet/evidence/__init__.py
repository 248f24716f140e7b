"""Statistics, with no I/O."""
