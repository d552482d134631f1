"""Under `check`, a launch that begins is either checked to its end or named in the verdict."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager, nullcontext

from wavetank.runtime import Launch
from wavetank.session.session import Session
from wavetank.support.errors import Error, UnsupportedInstruction


class ScriptSession(Session):
    """One whose launches run in the program's own process, which may die or catch their errors."""

    outer: Session | None = None  # The session that a test's block lies within.

    @contextmanager
    def timed(self, cause: str) -> Iterator[None]:
        """An autotuner's trials differ from chip to chip, and are no results."""
        with super().timed(cause), self.inspector.paused() if self.inspector else nullcontext():
            yield

    def perform(self, launch: Launch, arguments: Sequence[object]) -> int:
        if self.mode != "check":
            return super().perform(launch, arguments)
        with accounted(self, launch):
            return super().perform(launch, arguments)


def checker(session: Session | None) -> Session | None:
    """The session itself if it checks, or else the nearest one around it that does."""
    while session is not None and session.mode != "check":
        session = session.outer if isinstance(session, ScriptSession) else None
    return session


@contextmanager
def accounted(session: Session, launch: Launch) -> Iterator[None]:
    name = launch.kernel.name
    session.tally.count_running(name, 1)
    try:
        yield
    except BaseException as error:
        # Our other errors refuse a launch before it starts.
        if isinstance(error, UnsupportedInstruction) or not isinstance(error, Error):
            cause = str(error).partition("\n")[0] if isinstance(error, Error) else type(error).__name__
            session.tally.add_unchecked(f"{name} was stopped part way: {cause}")
        raise
    finally:
        session.tally.count_running(name, -1)
