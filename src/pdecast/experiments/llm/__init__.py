"""The zero-shot language-model study of Bao et al. (arXiv:2509.06322), and a fair test of it."""
