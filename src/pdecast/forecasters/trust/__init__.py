"""How wrong each candidate of `auto` will be at each lead, and what follows from that."""
