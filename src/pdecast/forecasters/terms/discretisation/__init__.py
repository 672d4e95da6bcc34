"""Spatial discretisation: derivatives, modes and boundary conditions."""
