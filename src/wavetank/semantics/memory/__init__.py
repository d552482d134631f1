"""Loads, stores and atomics in LDS and device memory."""

from wavetank.semantics.memory import blocks, buffer, flat, images, lds, scalar, transposed, typed  # noqa: F401
