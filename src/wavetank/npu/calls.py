"""Every call of the instruction sheet's API, under the sheet's own name. "div" is its word for device."""

from collections.abc import Iterable
from typing import Any, Literal

import numpy as np

from wavetank.npu.errors import Fault, HostHazard, OperandError
from wavetank.npu.isa.encoding import (
    HOST_SIDE,
    NPU_SIDE,
    SELECT_CLEAR,
    SELECT_SHAPE,
    SELECT_WEIGHT,
    SIZE_BITS,
    check_integer,
    decode,
    encode,
    lane_mask,
)
from wavetank.npu.isa.words import WORD_ELEMENTS, row_words
from wavetank.npu.sim.core import Core, blame
from wavetank.npu.sim.effects import HOST, L2, StridedRegion
from wavetank.npu.sim.machine import HOST_WORDS

Lanes = Iterable[int] | None
Side = int | Literal["host", "npu"]
_SIDES: dict[Any, int] = {"host": HOST_SIDE, "npu": NPU_SIDE}
_MAX_SIZE = (1 << SIZE_BITS) - 1
_MAX_PITCH = (1 << 32) - 1


class Calls:
    """The part of `NPU` that issues instructions."""

    _core: Core

    def GEMV(
        self, *, dest: int, src: int, size_ptr: int, shape_ptr: int, flags: int = 0, lanes: Lanes = None
    ) -> None:
        """Multiply one row in L2 by the oldest "gemv" packet, on the vector lanes."""
        self._product("GEMV", dest, src, size_ptr, shape_ptr, flags, lanes)

    def GEMM(
        self, *, dest: int, src: int, size_ptr: int, shape_ptr: int, flags: int = 0, lanes: Lanes = None
    ) -> None:
        """Multiply rows in L2 by the oldest "gemm" packet, on the systolic array."""
        self._product("GEMM", dest, src, size_ptr, shape_ptr, flags, lanes)

    def memcpy_div_2_div(self, *, dest: int, src: int, shape_ptr: int) -> None:
        self._dense(NPU_SIDE, NPU_SIDE, dest, src, shape_ptr, False)

    def memcpy_div_2_host(self, *, dest: int, src: int, shape_ptr: int) -> None:
        self._dense(NPU_SIDE, HOST_SIDE, dest, src, shape_ptr, False)

    def memcpy_host_2_div(self, *, dest: int, src: int, shape_ptr: int) -> None:
        self._dense(HOST_SIDE, NPU_SIDE, dest, src, shape_ptr, False)

    def memcpy_div_2_div_async(self, *, dest: int, src: int, shape_ptr: int) -> None:
        self._dense(NPU_SIDE, NPU_SIDE, dest, src, shape_ptr, True)

    def memcpy_div_2_host_async(self, *, dest: int, src: int, shape_ptr: int) -> None:
        self._dense(NPU_SIDE, HOST_SIDE, dest, src, shape_ptr, True)

    def memcpy_host_2_div_async(self, *, dest: int, src: int, shape_ptr: int) -> None:
        self._dense(HOST_SIDE, NPU_SIDE, dest, src, shape_ptr, True)

    def memcpy_2D(
        self,
        *,
        from_: Side,
        to: Side,
        dest: int,
        src: int,
        x: int,
        y: int,
        src_pitch: int,
        dest_pitch: int,
        shape_ptr: int,
        aux: int,
        host_word: int,
    ) -> None:
        """Copy `y` rows of `x` elements; pitches count words.

        The call overwrites shape entry `shape_ptr`, host word `host_word` and L2 word `aux`, which is not 0.
        """
        pitches = (src_pitch, 0, dest_pitch, 0)
        self._pitched(from_, to, dest, src, (x, y, 1), pitches, shape_ptr, aux, host_word, False)

    def memcpy_2D_async(
        self,
        *,
        from_: Side,
        to: Side,
        dest: int,
        src: int,
        x: int,
        y: int,
        src_pitch: int,
        dest_pitch: int,
        shape_ptr: int,
        aux: int,
        host_word: int,
    ) -> None:
        pitches = (src_pitch, 0, dest_pitch, 0)
        self._pitched(from_, to, dest, src, (x, y, 1), pitches, shape_ptr, aux, host_word, True)

    def memcpy_3D(
        self,
        *,
        from_: Side,
        to: Side,
        dest: int,
        src: int,
        x: int,
        y: int,
        z: int,
        src_pitch: int,
        src_plane_pitch: int,
        dest_pitch: int,
        dest_plane_pitch: int,
        shape_ptr: int,
        aux: int,
        host_word: int,
    ) -> None:
        """Like `memcpy_2D`, for `z` planes."""
        pitches = (src_pitch, src_plane_pitch, dest_pitch, dest_plane_pitch)
        self._pitched(from_, to, dest, src, (x, y, z), pitches, shape_ptr, aux, host_word, False)

    def memcpy_3D_async(
        self,
        *,
        from_: Side,
        to: Side,
        dest: int,
        src: int,
        x: int,
        y: int,
        z: int,
        src_pitch: int,
        src_plane_pitch: int,
        dest_pitch: int,
        dest_plane_pitch: int,
        shape_ptr: int,
        aux: int,
        host_word: int,
    ) -> None:
        pitches = (src_pitch, src_plane_pitch, dest_pitch, dest_plane_pitch)
        self._pitched(from_, to, dest, src, (x, y, z), pitches, shape_ptr, aux, host_word, True)

    def memset(self, *, select: int, entry: int = 0, a: int = 0, b: int = 0, c: int = 0) -> None:
        self._issue(encode("MEMSET", select=select, entry=entry, a=a, b=b, c=c))

    def memset_shape(self, *, entry: int, a: int, b: int, c: int) -> None:
        """Set a shape entry to (X elements per row, Y rows, Z planes)."""
        self.memset(select=SELECT_SHAPE, entry=entry, a=a, b=b, c=c)

    def memset_weight(self, *, entry: int, a: int, b: int, c: int) -> None:
        """Set a weight entry to (K inputs, N outputs, G inputs per scale, or 0 for one scale per output)."""
        self.memset(select=SELECT_WEIGHT, entry=entry, a=a, b=b, c=c)

    def mem_all_clear(self) -> None:
        """Zero the shape RAM and the weight RAM."""
        self.memset(select=SELECT_CLEAR)

    def _issue(self, word: int) -> None:
        self._core.step(word, self._core.tally.instructions)

    def _product(
        self, name: str, dest: int, src: int, size_ptr: int, shape_ptr: int, flags: int, lanes: Lanes
    ) -> None:
        mask = lane_mask(lanes)
        self._issue(
            encode(name, dest=dest, src=src, flags=flags, size_ptr=size_ptr, shape_ptr=shape_ptr, lanes=mask)
        )

    def _dense(self, from_: int, to: int, dest: int, src: int, shape_ptr: int, is_async: bool) -> None:
        self._issue(
            encode("MEMCPY", from_=from_, to=to, dest=dest, src=src, shape_ptr=shape_ptr, async_=is_async)
        )

    def _pitched(
        self,
        from_: Side,
        to: Side,
        dest: int,
        src: int,
        shape: tuple[int, int, int],
        pitches: tuple[int, int, int, int],
        shape_ptr: int,
        aux: int,
        host_word: int,
        is_async: bool,
    ) -> None:
        # All four instructions are checked first, so that a call which fails changes nothing.
        x, y, z = (check_integer(name, size, _MAX_SIZE, 1) for name, size in zip("xyz", shape, strict=True))
        steps = [check_integer("a pitch", pitch, _MAX_PITCH) for pitch in pitches]
        check_integer("aux", aux, len(self._core.machine.l2) - 1, 1)
        check_integer("host_word", host_word, HOST_WORDS - 1)
        sides = {"from_": _side("from_", from_), "to": _side("to", to)}
        copy = encode("MEMCPY", **sides, dest=dest, src=src, aux=aux, shape_ptr=shape_ptr, async_=is_async)
        fields = decode(copy).fields
        source = StridedRegion((HOST, L2)[fields["from"]], fields["src"], row_words(x), y, z, *steps[:2])
        target = StridedRegion((HOST, L2)[fields["to"]], fields["dest"], row_words(x), y, z, *steps[2:])
        try:
            self._core.machine.check_copy(source, target)
        except Fault as fault:
            raise blame(fault, copy, self._core.tally.instructions + 3) from None
        place = self._host_region(host_word, 1, writing=True).start
        self._core.machine.host[place] = np.array(steps, "<u4").view(np.uint16)
        self.memset_shape(entry=shape_ptr, a=WORD_ELEMENTS, b=1, c=1)
        self.memcpy_host_2_div(dest=aux, src=host_word, shape_ptr=shape_ptr)
        self.memset_shape(entry=shape_ptr, a=x, b=y, c=z)
        self._issue(copy)

    def _host_region(self, address: int, words: int, writing: bool) -> StridedRegion:
        region = StridedRegion(HOST, check_integer("address", address, HOST_WORDS - 1), words)
        span = f"host words 0x{region.start:05X} to 0x{region.stop - 1:05X}"
        if region.stop > HOST_WORDS:
            raise OperandError(f"{span} reach past the window's last word, 0x{HOST_WORDS - 1:05X}")
        if self._core.clock.is_unsafe(region, writing):
            verb = "using" if writing else "writing"
            raise HostHazard(f"an async copy may still be {verb} some of {span}; call synchronize() first")
        return region


def _side(name: str, side: Side) -> int:
    if isinstance(side, str) and side not in _SIDES:
        raise OperandError(f'{name} must be "host" (0) or "npu" (1), not {side!r}')
    return _SIDES[side] if isinstance(side, str) else side
