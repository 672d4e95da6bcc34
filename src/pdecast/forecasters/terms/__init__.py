"""The term fit: find a PDE for the context by weak-form SINDy, then integrate it."""
