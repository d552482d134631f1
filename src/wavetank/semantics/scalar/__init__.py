"""Scalar arithmetic and program control."""

from wavetank.semantics.scalar import alu, barriers, control, float_alu, hardware_registers  # noqa: F401
