"""Anyone's results for a set of tasks: reading them, and comparing two sets."""
