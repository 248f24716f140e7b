def total_size(sizes):
    """In bytes."""
    return sum(sizes.values())


def size_label(size):
    return f"{size / 1000:.1f} kB"
