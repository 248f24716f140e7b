"""The local server: a JSON API and a live page for graph runs."""
