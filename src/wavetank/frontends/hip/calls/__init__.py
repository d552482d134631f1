"""What each HIP call does. Importing this fills `process.HANDLERS`."""

from wavetank.frontends.hip.calls import copies, devices, guarding, launches, memory, modules, streams

__all__ = ["copies", "devices", "guarding", "launches", "memory", "modules", "streams"]
