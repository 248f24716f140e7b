"""Skills as blocks of Markdown, and edits to them."""
