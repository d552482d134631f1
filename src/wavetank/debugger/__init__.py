"""Breakpoints, and reading a stopped wave's registers and memories."""
