"""Fitting a trainable forecaster to trajectories."""
