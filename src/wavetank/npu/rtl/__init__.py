"""Checking a hardware build of the NPU against the simulator."""
