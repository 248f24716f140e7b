"""Values, Protocols, errors and the few helpers that every layer needs."""
