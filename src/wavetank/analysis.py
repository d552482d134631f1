"""The public way to read a saved profile as plain data. `record.schema` describes what it gives."""

from wavetank.record.storage import load

__all__ = ["load"]
