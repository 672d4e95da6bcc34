"""Finding the equation: weak form, sparse regression, refinement and state estimation."""
