"""The releases of PyTorch that the device works with."""

TESTED = ((2, 13), (2, 14))
OLDEST = (2, 9)  # The backend uses interfaces that came with it.
GET_TESTED = "wavetank is tested with PyTorch 2.13 and 2.14; run: pip install 'torch==2.14.*'"


def number(release: str) -> tuple[int, ...]:
    return tuple(int(each) for each in release.split(".")[:2])


def is_tested(release: str) -> bool:
    return number(release) in TESTED
