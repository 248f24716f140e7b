"""The one runner: concurrency, budget, retries and resume for every paid call."""
