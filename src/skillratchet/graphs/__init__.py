"""Work graphs: nodes that hand each other files, under contracts that one resolver checks."""
