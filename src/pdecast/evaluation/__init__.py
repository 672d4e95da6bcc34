"""Scoring forecasters on held-out trajectories: rollouts, metrics, intervals and comparisons."""
