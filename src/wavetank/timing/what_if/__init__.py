"""Timing a launch again with a cost removed."""
