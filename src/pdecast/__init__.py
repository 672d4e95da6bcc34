"""Forecast a physical field from its last few frames, without being told the equation."""
