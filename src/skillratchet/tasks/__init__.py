"""Reading tasks, and scoring outputs against them."""
