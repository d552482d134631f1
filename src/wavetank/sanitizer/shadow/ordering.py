"""Happens-before.

Barriers order through the times in each `WaveShadow`. Flags and atomics order through a graph: a release
adds a node, and an acquire takes in the node that it read from. Both cost the same however many waves there
are, and the graph is searched only when two waves touch one place.

Machine code has no acquire or release as such. A write releases the accesses that have been waited for, and
an acquire is a read of that write.
"""

from wavetank.code.listing import Action
from wavetank.native import compiled
from wavetank.sanitizer.shadow import waits
from wavetank.sanitizer.shadow.state import (
    CHANNELS,
    WAVE_BITS,
    WAVE_MASK,
    Channel,
    Checker,
    Node,
    View,
    WaveShadow,
)

MAX_NODES = 1 << 24
EVERYTHING = 1  # The node that stands in once they run out. It may hide a race, which the verdict then says.

ORDERED, IN_FLIGHT, UNORDERED = range(3)

# The flags of a site.
OBSERVED = 1 << 6  # A flag that an acquire has read, and which is therefore complete.
AGREED = 1 << 7  # Several waves wrote this value.
SPARED = AGREED  # The same bit in a read's site: these bytes only came along with the rest of their dword.
SITE_BITS = 8


@compiled
def _new_node(c: Checker, wave: int, left: int, right: int) -> int:
    if c.node_count == MAX_NODES or left == EVERYTHING or right == EVERYTHING:
        return EVERYTHING
    node = c.nodes[c.node_count]
    node.born, node.wave, node.left, node.right = c.now, wave, left, right
    c.node_count += 1
    return c.node_count - 1


@compiled
def join(c: Checker, left: int, right: int) -> int:
    if not left or not right or left == right:
        return left | right
    return _new_node(c, -1, left, right)


@compiled
def publish(c: Checker, wave_shadow: WaveShadow, in_group: bool, through_lds: bool) -> None:
    """Bring `published` up to date. Accesses that share a queue with the release need no wait."""
    for channel in range(CHANNELS):
        in_order = (
            through_lds if channel == Channel.LDS else in_group and c.shares_cache and channel < Channel.LDS
        )
        time = c.now if in_order else waits.completed(c, wave_shadow, channel)
        if channel == Channel.LDS and in_group and c.shares_cache:  # One CU's LDS serves them in order.
            time = max(time, wave_shadow.sent)
        wave_shadow.published[channel] = max(wave_shadow.published[channel], time)


@compiled
def _barrier_node(c: Checker, wave_shadow: WaveShadow) -> int:
    group_shadow, meeting = wave_shadow.group_shadow, wave_shadow.meeting
    if meeting.time and not meeting.node:
        for index in range(wave_shadow.wave.group.wave_count):
            other = group_shadow.wave_shadows[index]
            meeting.node = _new_node(c, other.number, meeting.node, 0)
            node, arrival = c.nodes[meeting.node], other.arrivals[meeting.place]
            node.issued, node.written_back = arrival.time, group_shadow.written_back
            for channel in range(CHANNELS):
                node.done[channel] = arrival.done[channel]
    return meeting.node


@compiled
def _fill(c: Checker, wave_shadow: WaveShadow, node: Node) -> None:
    publish(c, wave_shadow, c.in_lds, c.in_lds)
    node.born = node.issued = c.now
    node.written_back = wave_shadow.group_shadow.written_back
    for channel in range(CHANNELS):
        node.done[channel] = wave_shadow.published[channel]


@compiled
def _past(c: Checker, wave_shadow: WaveShadow) -> int:
    barrier = _barrier_node(c, wave_shadow)
    if wave_shadow.known != wave_shadow.past_known or barrier != wave_shadow.past_barrier:
        wave_shadow.past_known, wave_shadow.past_barrier = wave_shadow.known, barrier
        wave_shadow.past = join(c, wave_shadow.known, barrier)
    return wave_shadow.past


@compiled
def release(c: Checker, wave_shadow: WaveShadow, earlier: int) -> int:
    """A node for all that the wave has done and seen, and for what `earlier` covers."""
    c.nodes[earlier].is_private = False
    number = _new_node(c, wave_shadow.number, _past(c, wave_shadow), earlier)
    _fill(c, wave_shadow, c.nodes[number])
    return number


@compiled
def _is_own(c: Checker, wave_shadow: WaveShadow, number: int) -> bool:
    return c.nodes[number].is_private and c.nodes[number].wave == wave_shadow.number


@compiled
def release_atomic(c: Checker, wave_shadow: WaveShadow, cell: int) -> None:
    """An atomic carries on the releases before it. Until another wave comes, one node serves for all."""
    head = c.shadow.heads[cell]
    if _is_own(c, wave_shadow, head) and _past(c, wave_shadow) != EVERYTHING:
        c.nodes[head].left = wave_shadow.past
        _fill(c, wave_shadow, c.nodes[head])
        return
    number = c.shadow.heads[cell] = release(c, wave_shadow, head)
    c.nodes[number].is_private = number != EVERYTHING


@compiled
def acquire(c: Checker, wave_shadow: WaveShadow, head: int) -> None:
    if _is_own(c, wave_shadow, head):  # Only what it carries on can be news, and that only once.
        if c.nodes[head].is_spent:
            return
        c.nodes[head].is_spent, head = True, c.nodes[head].right
    if not head or head == wave_shadow.acquired:
        return
    source, c.nodes[head].is_private = c.nodes[head].wave, False
    wave_shadow.known, wave_shadow.acquired = join(c, wave_shadow.known, head), head
    if head != EVERYTHING and source != wave_shadow.number and in_one_group(c, source, wave_shadow.number):
        other = neighbour(c, wave_shadow, source)
        wave_shadow.past_l1 = join(c, wave_shadow.past_l1, other.past_l1)
        if c.shares_cache:
            wave_shadow.past_both = join(c, wave_shadow.past_both, other.past_both)


@compiled
def from_outside(c: Checker) -> int:
    """The node of a write by the host or another kernel. Its writer may have acquired any release so far."""
    for number in range(c.outside_count, c.node_count):
        if number > EVERYTHING and c.nodes[number].wave >= 0:
            c.outside, c.nodes[number].is_private = join(c, c.outside, number), False
    c.outside_count = c.node_count
    return EVERYTHING if c.node_count == MAX_NODES else c.outside


@compiled
def in_one_group(c: Checker, wave: int, other: int) -> bool:
    return wave >> c.wave_shift == other >> c.wave_shift


@compiled
def neighbour(c: Checker, wave_shadow: WaveShadow, wave: int) -> WaveShadow:
    """The wave with that number, which must be of the same group."""
    return wave_shadow.group_shadow.wave_shadows[wave & (1 << c.wave_shift) - 1]


@compiled
def _survey(c: Checker, view: View, root: int) -> None:
    """Find each wave's newest node under the root, beside those that the view has."""
    view.root, c.stack[0], depth = root, root, 1
    while depth:
        depth -= 1
        number = c.stack[depth]
        node = c.nodes[number]
        if not number or view.visited[number] == view.mark or node.born < view.horizon:
            continue
        view.visited[number] = view.mark
        if node.wave >= 0:
            best = view.newest[node.wave]
            if best >> 32 != view.mark or c.nodes[best & 0xFFFFFFFF].issued < node.issued:
                view.newest[node.wave] = view.mark << 32 | number
        c.stack[depth], c.stack[depth + 1] = node.left, node.right
        depth += 2


@compiled
def acquired(c: Checker, wave_shadow: WaveShadow, stamp: int) -> int:
    """As `covering`, for all that the wave has acquired. That only grows, so its view can grow with it."""
    view, root = c.known_view, wave_shadow.known
    if root <= EVERYTHING:
        return root
    if view.owner == wave_shadow.number + 1 and view.root != root and stamp >> WAVE_BITS >= view.horizon:
        _survey(c, view, root)
    view.owner = wave_shadow.number + 1
    return covering(c, view, root, stamp)


@compiled
def covering(c: Checker, view: View, root: int, stamp: int) -> int:
    """The node under the root that the stamp's wave released after that access, or 0."""
    if root <= EVERYTHING:
        return root
    time = stamp >> WAVE_BITS
    if view.root != root or time < view.horizon:
        view.horizon = 2 * time - c.now  # Looking twice as far back keeps repeats cheap.
        view.mark += 1
        _survey(c, view, root)
    best = view.newest[stamp & WAVE_MASK]
    number = best & 0xFFFFFFFF
    return number if best >> 32 == view.mark and c.nodes[number].issued >= time else 0


@compiled
def channel_of(c: Checker, site: int) -> int:
    info = c.infos[site >> SITE_BITS]
    return info.lds_channel if c.in_lds else info.channel


@compiled
def order(c: Checker, wave_shadow: WaveShadow, stamp: int, site: int) -> int:
    """Whether an earlier access happens before the wave's present one."""
    wave, time = stamp & WAVE_MASK, stamp >> WAVE_BITS
    if stamp < c.floor or wave == wave_shadow.number:
        return ORDERED
    channel, is_near, verdict = channel_of(c, site), in_one_group(c, wave, wave_shadow.number), UNORDERED
    if is_near:
        arrival = neighbour(c, wave_shadow, wave).arrivals[wave_shadow.meeting.place]
        if time <= arrival.done[channel]:
            return ORDERED
        if time <= arrival.time:
            verdict = ORDERED if site & OBSERVED else IN_FLIGHT
    number = acquired(c, wave_shadow, stamp)
    if not number:
        return verdict
    c.has_lapsed = c.has_lapsed or number == EVERYTHING
    if number == EVERYTHING or time <= c.nodes[number].done[channel] or site & OBSERVED:
        return ORDERED
    if time == c.nodes[number].issued or (is_near and c.shares_cache and channel < Channel.LDS):
        return ORDERED
    return ORDERED if c.infos[site >> SITE_BITS].action == Action.ATOMIC else IN_FLIGHT
