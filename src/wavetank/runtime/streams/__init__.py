"""Streams and events.

Every command of a `stream` takes effect at once, in the order of the calls, since each returns its result. A
timed stream has an immediate queue of the system's, in which the command then gets its place on the clock:
after the stream's earlier commands, and as soon as its engine is free. So streams overlap there, as
`timeline` shows.
"""

from wavetank.runtime.streams.stream import Event, Stream

__all__ = ["Event", "Stream"]
