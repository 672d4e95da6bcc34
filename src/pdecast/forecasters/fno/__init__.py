"""The Fourier neural operator of Li et al. (2021)."""
