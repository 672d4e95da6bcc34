"""Forecasting a user's own file: from trajectories to a context, and from a forecast to a file."""
