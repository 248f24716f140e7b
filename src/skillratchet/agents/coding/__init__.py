"""Agents that work on a repository, in a sandbox."""
