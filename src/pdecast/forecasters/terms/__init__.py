"""The term fit: find an equation for the context among named terms, then integrate it."""
