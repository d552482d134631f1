"""Stepping through a launch, under the checks."""
