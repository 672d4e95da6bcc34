"""AViT, the axial vision transformer of McCabe et al. (2023)."""
