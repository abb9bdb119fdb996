"""Ordinary differential equations from noisy trajectories."""
