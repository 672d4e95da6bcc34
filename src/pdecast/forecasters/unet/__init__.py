"""The U-Net of Ronneberger et al. (2015), as PDEBench uses it."""
