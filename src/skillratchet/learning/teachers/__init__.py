"""Teachers: a model, worked examples, or the user's own object."""
