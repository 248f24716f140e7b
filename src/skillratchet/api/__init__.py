"""The public functions: settings checked, names resolved, and the jobs wired together."""
