"""Timing a large grid from a sample."""
