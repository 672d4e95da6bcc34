"""Solving an equation in time, by the method of lines."""
