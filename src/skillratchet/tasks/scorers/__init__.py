"""Scorers: each turns a task and an output into a Score."""
