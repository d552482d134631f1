"""What a matrix instruction's name says."""

import re
from typing import NamedTuple

_NAME = re.compile(r"v_(mfma|smfmac|wmma|swmmac)_(?:scale_)?(\w+?)_(\d+)x\d+x(\d+)_?(?:\d+b_)?(\w+?)(_1k)?")


class Shape(NamedTuple):
    family: str
    result: str
    size: int  # M and N.
    depth: int  # K.
    formats: tuple[str, str]  # Of A and B.
    variant: str  # Its key in the matrix_sums table.

    @staticmethod
    def of(mnemonic: str) -> "Shape":
        found = _NAME.fullmatch(mnemonic)
        assert found, mnemonic
        family, result, size, depth, named, suffix = found.groups("")
        formats = named.split("_")
        return Shape(family, result, int(size), int(depth), (formats[0], formats[-1]), formats[0] + suffix)

    @property
    def is_sparse(self) -> bool:
        return self.family in ("smfmac", "swmmac")

    @property
    def products(self) -> int:
        """In each element of D. A sparse A holds two of every four values along K."""
        return self.depth // 2 if self.is_sparse else self.depth
