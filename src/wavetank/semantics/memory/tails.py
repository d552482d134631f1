"""An atomic on an allocation's last byte or half takes its whole dword, whose rest is not ours on the host.

So it works on a copy, padded with zeros.
"""

from wavetank.native import U32, Array, compiled, shared
from wavetank.native.primitives import copy, lowest_bit
from wavetank.semantics.state import MAX_LANES, Access, Wave

# In `Access.data`, past what an atomic uses: for each lane the copy, its count of bytes, and its home.
_COPIES, _COUNTS, _HOMES = 6 * MAX_LANES, 7 * MAX_LANES, 8 * MAX_LANES


@compiled
def is_spared(host: int, room: int, reach: int, lane: int) -> bool:
    """Whether the lane's atomic leaves alone all but the `room` bytes that its dword has."""
    return reach != 0 and 0 < room < 4 and not host & 3 and not Array.at(U32, reach)[lane] >> 8 * room


@compiled
def stand_in(access: Access, lane: int, host: int, room: int) -> int:
    """The address of the copy, which lanes at one address share."""
    homes, lanes = Array.at(int, access.data.address + 4 * _HOMES), access.tails
    while lanes and homes[lowest_bit(lanes)] != host:
        lanes &= lanes - 1
    owner = lowest_bit(lanes) if lanes else lane
    address = access.data.address + 4 * (_COPIES + owner)
    if not lanes:
        access.tails |= 1 << lane
        homes[lane], access.data[_COUNTS + lane], access.data[_COPIES + lane] = host, room, 0
        copy(address, host, room)
    return address


@shared
def put_back(wave: Wave) -> None:
    access = wave.access
    homes, lanes = Array.at(int, access.data.address + 4 * _HOMES), access.tails
    while lanes:
        lane = lowest_bit(lanes)
        lanes &= lanes - 1
        copy(homes[lane], access.data.address + 4 * (_COPIES + lane), access.data[_COUNTS + lane])
