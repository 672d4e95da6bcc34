"""A text-trained language model that continues a field written out as numbers."""
