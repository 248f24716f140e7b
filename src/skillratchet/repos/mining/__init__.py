"""`tasks from-git`: coding tasks from the commits that change both code and tests."""
