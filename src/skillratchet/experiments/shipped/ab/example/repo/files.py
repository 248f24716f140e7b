def total_size(sizes):
    """In bytes."""
    return sum(sizes.values())
