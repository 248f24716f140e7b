"""Pages for a browser: served on loopback, with a JSON API for graphs, or written to a file."""
