"""Incompressible flow, by a Galerkin method whose vector fields have no divergence."""
