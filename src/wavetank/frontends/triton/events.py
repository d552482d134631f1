"""What Triton's own benchmarks need of torch.cuda, where PyTorch has no device of ours."""

from wavetank.session.python import attached


class Event:
    def __init__(self, enable_timing: bool = False) -> None:
        self._seconds = 0.0

    def record(self) -> None:
        attached.session().start_timing()
        self._seconds = attached.session().seconds

    def elapsed_time(self, end: "Event") -> float:
        """In milliseconds."""
        return round((end._seconds - self._seconds) * 1000, 12)


def synchronize() -> None:
    """A launch on CPU tensors has ended when it returns."""
