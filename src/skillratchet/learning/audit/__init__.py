"""Measuring each block of a skill, and pruning those that do nothing or harm."""
