"""Experiments with a design of their own: language models, speed, and known equations."""
