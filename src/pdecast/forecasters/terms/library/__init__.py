"""The candidate terms, with one kind to a file."""
