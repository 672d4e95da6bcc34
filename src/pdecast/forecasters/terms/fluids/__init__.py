"""Equations with a structure that single terms cannot hold: a constraint, or conservation form."""
