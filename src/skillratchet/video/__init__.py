"""Long videos: a tree of what each shows and says, an agent that searches it, and questions."""
