"""Textbook methods for time series, which know nothing of space."""
