"""The public name of the settings that `programs.run` takes."""

from wavetank.session.settings import Settings

__all__ = ["Settings"]
