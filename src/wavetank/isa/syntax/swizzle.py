"""The lane pattern of ds_swizzle_b32 as text."""

from wavetank.isa.targets import Target

_ALL = 31  # A mask of every lane-number bit.


def swizzle(pattern: int, target: Target) -> str:
    if pattern >= 0xE000 and target.has("swizzle_rotate_fft"):
        return f"swizzle(FFT,{pattern & _ALL})"
    if pattern >= 0xC000 and target.has("swizzle_rotate_fft"):
        return f"swizzle(ROTATE,{pattern >> 10 & 1},{pattern >> 5 & _ALL})"
    if pattern >> 8 == 0x80:
        return f"swizzle(QUAD_PERM,{','.join(str(pattern >> 2 * lane & 3) for lane in range(4))})"
    if pattern >= 0x8000:
        return str(pattern)
    return f"swizzle({_bit_masks(pattern & _ALL, pattern >> 5 & _ALL, pattern >> 10)})"


def _bit_masks(keep: int, force: int, flip: int) -> str:
    if keep == _ALL and not force and flip.bit_count() == 1:
        return f"SWAP,{flip}"
    if keep == _ALL and not force and flip and (flip + 1).bit_count() == 1:
        return f"REVERSE,{flip + 1}"
    group = _ALL - keep + 1
    if group > 1 and group.bit_count() == 1 and force < group and not flip:
        return f"BROADCAST,{group},{force}"
    # What becomes of each bit when it is 0 and when it is 1: cleared, preserved, inverted or set.
    from_zero, from_one = force ^ flip, (keep | force) ^ flip
    letters = ("0pi1"[(from_zero >> bit & 1) * 2 + (from_one >> bit & 1)] for bit in reversed(range(5)))
    return f'BITMASK_PERM,"{"".join(letters)}"'
