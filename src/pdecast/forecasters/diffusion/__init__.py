"""Autoregressive conditional diffusion, after Kohl et al. (2023)."""
