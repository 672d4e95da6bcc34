"""IC-NPDE: a transformer reads the context and writes the weights of a tiny neural solver."""
