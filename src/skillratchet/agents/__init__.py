"""Agents: a model, a Python function or a command."""
