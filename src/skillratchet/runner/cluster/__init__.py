"""Doing calls on a Dask cluster.

Dask runs a task again when its worker dies, so a paid call is no task. It is a message to one
worker, which starts each invocation id at most once, and keeps the reply until the journal has it.
"""
