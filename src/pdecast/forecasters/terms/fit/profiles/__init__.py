"""Sources and coefficients that vary in space and were not stored, estimated from the frames.

Each is a free *profile* in space times a *carrier*: 1 for a steady source, a signal in time for
a pulsing one, ∇²u for a diffusivity. A group of carriers is projected out cell by cell, the terms
with constant coefficients are chosen on what is left, and the profiles are read from the residual.
"""
