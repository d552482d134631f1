"""Image instructions. A case draws its modifiers at random, and each wave its image and its sampler."""

import itertools
from dataclasses import dataclass, replace

import numpy as np

from tests.semantics.bench import kernel
from tests.semantics.bench.wave import registers
from tests.semantics.cases import atomics, covers, typed
from tests.semantics.reference.bits import join, signed
from tests.semantics.reference.floats import DEFAULT, F16, F32
from tests.semantics.reference.formats import Format, formats
from tests.semantics.reference.images import TYPES, Image, Lookup, Sampler, from_srgb
from tests.semantics.reference.memory import Atomic, read, write

VGPRS = 24
_FIRST_ADDRESS = 4
_LINEAR_LIGHT = np.array([from_srgb(byte / 255) for byte in range(256)])


@dataclass
class Near:
    """The bits of floats that are close to a value. Filtering rounds each texel and each sum."""

    value: float
    format: object

    def __contains__(self, bits):
        return abs(float(self.format.number(bits)) - self.value) <= 2e-6 + abs(self.value) * (
            1e-3 if self.format is F16 else 2e-6
        )


@dataclass
class Use:
    """The modifiers of an instruction."""

    dimension: str
    dmask: int = 15
    a16: bool = False
    d16: bool = False
    nsa: bool = False

    @classmethod
    def draw(cls, bench, dimensions=tuple(TYPES), d16=True):
        pick, chance = bench.random.choice, lambda share: bench.random.random() < share
        a16, nsa = bench.generation > 8 and chance(0.3), bench.generation >= 10 and chance(0.5)
        return cls(pick(dimensions), pick([15, 15, *range(1, 16)]), a16, d16 and chance(0.3), nsa)

    @property
    def components(self):
        return [component for component in range(4) if self.dmask >> component & 1]

    @property
    def register(self):
        return F16 if self.d16 else F32

    def places(self, bench, count):
        """The register and the shift of each component. gfx8 gives each half a register of its own."""
        return [divmod((32 if bench.generation == 8 else self.register.bits) * n, 32) for n in range(count)]

    def packed(self, numbers, is_half=None):
        """An address's parts as dwords."""
        is_half = self.a16 if is_half is None else is_half
        bits = [n if isinstance(n, int) else (F16 if is_half else F32).round(n) for n in numbers]
        step = 1 + is_half
        return [join(bits[first : first + step], 32 // step) for first in range(0, len(bits), step)]

    def execute(self, bench, w, mnemonic, dwords, addresses, more=""):
        count, sampler = (
            len(addresses[0]),
            ", s[16:19]" * any(s in mnemonic for s in ("sample", "gather", "lod")),
        )
        numbers = list(range(_FIRST_ADDRESS, _FIRST_ADDRESS + count))
        address = registers(_FIRST_ADDRESS, count)
        room = 13 if bench.target == "gfx1030" else 4 if bench.generation == 12 and sampler else 5
        is_scattered = self.nsa or bench.generation == 12  # It has no other form.
        if is_scattered and 1 < count <= room:
            numbers = [VGPRS - 1 - index for index in range(count)]
            address = f"[{', '.join(map(registers, numbers))}]"
        elif is_scattered and bench.generation >= 11 and count > room:  # The last part runs on.
            apart, rest = [VGPRS - 1 - index for index in range(room - 1)], count - room + 1
            numbers = apart + numbers[:rest]
            address = f"[{', '.join(map(registers, apart))}, {registers(_FIRST_ADDRESS, rest)}]"
        for index, number in enumerate(numbers):
            w.set_vector(number, [row[index] for row in addresses])
        text = f"{mnemonic} {registers(0, dwords)}, {address}, s[8:15]{sampler} dmask:{self.dmask}"
        if bench.generation >= 10:
            text += f" dim:SQ_RSRC_IMG_{self.dimension}"
        is_array = bench.generation < 10 and "ARRAY" in self.dimension
        more = more.replace(" unorm", "") if bench.generation == 12 and not sampler else more
        w.execute(text + more + " a16" * self.a16 + " da" * is_array + " d16" * self.d16)

    def expect(self, bench, w, rows):
        """`rows` has each active lane's components, as integers or floats."""
        places = self.places(bench, len(next(iter(rows.values()))))
        if self.d16:
            w.write(0, [0] * w.lanes, 32 * (places[-1][0] + 1))
        for index, (number, shift) in enumerate(places):
            column = {lane: row[index] for lane, row in rows.items()}
            column = {k: v if isinstance(v, int) else Near(v, self.register) for k, v in column.items()}
            w.write(number, column, self.register.bits, shift)


def image_formats(bench, use):
    """Nothing says how a 32-bit integer is narrowed to 16 bits."""
    return [
        format
        for format in formats(bench.generation)
        if format.size != 12
        and "SCALED" not in format.kind
        and "11" not in format.layout
        and not (use.d16 and format.layout.startswith("32") and format.kind != "FLOAT")
    ]


def draw_image(bench, use, format=None, **fixed):
    pick, axes = bench.random.choice, int(use.dimension[0])
    format = format or pick(image_formats(bench, use))
    while True:
        layers = pick([3, 4]) if axes == 3 or "ARRAY" in use.dimension else 1
        size = pick([3, 8, 11, 21]), pick([2, 7, 19]) if axes > 1 else 1, layers
        image = Image(use.dimension, format, size, levels=pick([1, 3, 3]), tiled=pick([True, True, False]))
        image.srgb = (
            format.layout in ("8", "8_8", "8_8_8_8") and format.kind == "UNORM" and pick([True, False])
        )
        stored = [4, 5, 6, 7][: len(format.widths)]
        image.selects = (*pick([stored, stored[::-1]]), *(0, 0, 1)[len(stored) - 1 :])
        image.base_level, image.base_layer = pick([0, 0, image.levels // 2]), pick([0, image.is_array])
        if (image := replace(image, **fixed)).nbytes <= kernel.MEMORY_BYTES:
            return image


def bind(bench, image, exec=None):
    w = bench.wave(bench.some_lanes() | 1 if exec is None else exec)
    w.set_scalar(8, image.descriptor(bench.target, w.address), 8)
    if image.format.kind == "FLOAT":
        floats = w.memory.view(f"f{image.format.widths[0] // 8}")
        floats[:] = np.random.default_rng(0).integers(-64, 64, len(floats)) / 32
    return w


def _numbers(image, components):
    return [value if image.format.kind.endswith("INT") else float(value) for value in components]


def _texels(bench, use, image, has_level, distinct=False):
    """Each lane's level, position and address. Some are out of range."""
    found, taken = [], set()
    while len(found) < bench.lanes:
        level = bench.random.choice([*range(image.last_level + 1)] * 4 + [image.last_level + 1]) * has_level
        is_wild = bench.random.random() < 0.25
        position = [bench.random.randrange(-is_wild, side + is_wild) for side in image.extent(level)]
        axes = [*range(image.axes), *[2] * image.is_array]
        position = [position[axis] if axis in axes else 0 for axis in range(3)]
        at = image.offset(level, position)
        if not distinct or at is None or at not in taken:
            taken.add(at)
            found.append(
                (level, position, use.packed([position[axis] for axis in axes] + [level] * has_level))
            )
    return found


@covers(r"image_load(_mip)?(_pck)?(_sgn)?")
def load(bench, mnemonic, mip=None, packed=None, extends=None, use=None, image=None):
    use = use or Use.draw(bench, d16=not packed)
    for each in [image] if image else [draw_image(bench, use) for _ in range(1 + bench.depth)]:
        w, texels, rows = bind(bench, each), _texels(bench, use, each, bool(mip)), {}
        dwords = use.places(bench, len(use.components))[-1][0] + 1
        use.execute(bench, w, mnemonic, dwords, [address for *_, address in texels], " unorm")
        for lane in w.active:
            level, position, _ = texels[lane]
            row = _numbers(each, each.swizzled(each.channels(w.memory, level, position) or []))
            if packed:
                at, size = each.offset(level, position), each.format.size
                bits = 0 if at is None else read(w.memory, at, size)
                bits = signed(bits, 8 * size) % 2**32 if extends and size < 4 else bits
                row = [bits >> 32 * index & 0xFFFFFFFF for index in range(4)]
            rows[lane] = [row[component] for component in use.components]
        use.expect(bench, w, rows)


def _storable(bench, image, register):
    """The bits of a register for each channel, and the texel that they make."""
    format = image.format
    if image.srgb:
        stored = [bench.random.randrange(256) for _ in format.widths]
        numbers = [from_srgb(byte / 255) if index < 3 else byte / 255 for index, byte in enumerate(stored)]
        return [register.round(number) for number in numbers]
    return typed.storable(bench, format, typed.draw_element(bench, format), register)


def _stored(image, channels, register):
    if not image.srgb:
        return image.format.pack(channels, register)
    numbers = [float(register.number(bits)) for bits in channels]
    nearest = [int(np.abs(_LINEAR_LIGHT - number).argmin()) for number in numbers[:3]]
    return join(nearest + [round(255 * alpha) for alpha in numbers[3:]], 8)


@covers(r"image_store(_mip)?(_pck)?")
def store(bench, mnemonic, mip=None, packed=None, use=None, image=None):
    use = use or Use.draw(bench, d16=not packed)
    components = list(range(len(use.components))) if use.d16 else use.components
    places = use.places(bench, len(components))
    for each in [image] if image else [draw_image(bench, use) for _ in range(1 + bench.depth)]:
        w, texels = bind(bench, each), _texels(bench, use, each, bool(mip), distinct=True)
        rows = [dict(enumerate(_storable(bench, each, use.register), 4)) for _ in texels]
        selects = (4, 5, 6, 7) if packed else each.selects
        for component, (number, shift) in zip(components, places, strict=True):
            w.set_vector(number, [row.get(selects[component], 1) for row in rows], use.register.bits, shift)
        use.execute(bench, w, mnemonic, places[-1][0] + 1, [address for *_, address in texels], " unorm")
        sent = {selects[component] for component in components}
        for lane in w.active:
            if (at := each.offset(*texels[lane][:2])) is not None:
                channels = [rows[lane].get(select, 1) * (select in sent) for select in range(4, 8)]
                count = len(each.format.widths)
                bits = join(channels, 32) if packed else _stored(each, channels[:count], use.register)
                write(w.memory, at, each.format.size, bits)


def _as_for_buffers(action, size):
    name, _, type = action.rpartition("_")
    if type == "flt":
        return f"{name}{'_num' * (name != 'add')}_f32"
    return f"{name}_{type[0]}{8 * size}" if "int" in type else action + "_x2" * (size == 8 and not name)


@covers(r"image_atomic_(\w+)")
def atomic(bench, mnemonic, action):
    uses = [(4, True), (8, True), (4, False)]
    for size, returns in uses if action == "add" or bench.depth > 1 else [bench.random.choice(uses[:2])]:
        atomic = Atomic.of(f"buffer_atomic_{_as_for_buffers(action, size)}")._replace(target=bench.target)
        size = atomic.size
        dwords = size // 4 * atomic.operands
        use = replace(Use.draw(bench, d16=False), dmask=(1 << dwords) - 1)
        image = draw_image(bench, use, Format("32" if size == 4 else "32_32", "UINT"))
        w, texels = bind(bench, image), _texels(bench, use, image, False)
        rows, old = [atomics.draw(atomic, bench.random) for _ in texels], {}
        offsets = [image.offset(level, position) for level, position, _ in texels]
        for at, row in zip(offsets, rows, strict=True):
            if at is not None:
                write(w.memory, at, size, row[0])
        w.set_vector(0, [join(row[1:], 8 * size) for row in rows], 32 * dwords)
        use.execute(
            bench,
            w,
            mnemonic,
            dwords,
            [address for *_, address in texels],
            " unorm" + f" {bench.returns}" * returns,
        )
        for lane in w.active:
            old[lane] = 0 if offsets[lane] is None else read(w.memory, offsets[lane], size)
            if offsets[lane] is not None:
                write(w.memory, offsets[lane], size, atomic.apply(old[lane], rows[lane][1:], DEFAULT))
        if returns:
            w.write(0, old, 8 * size)


@covers(["image_get_resinfo"])
def resinfo(bench, mnemonic):
    for dimension in TYPES:
        use = Use(dimension)
        image = draw_image(bench, use, levels=3)
        w = bind(bench, image)
        use.execute(bench, w, mnemonic, 4, [[lane % 4] for lane in range(w.lanes)])
        rows = {}
        for lane in w.active:
            width, height, depth = image.extent(lane % 4)
            sizes = [width, depth, 1] if image.axes == 1 else [width, height, depth]
            rows[lane] = [size * (lane % 4 <= image.last_level) for size in sizes] + [image.last_level + 1]
        use.expect(bench, w, rows)


def draw_sampler(bench):
    pick = bench.random.choice
    filters = pick([0, 1, 1]), pick([0, 1, 1]), pick(range(3)), pick([0, 1, 2, 2])
    sampler = Sampler(tuple(pick(range(8)) for _ in range(3)), *filters, border=pick(range(3)))
    sampler.compare, sampler.reduction = pick(range(8)), pick([0] * 6 + [1, 2])
    sampler.min_lod, sampler.max_lod, sampler.bias = (
        pick([0, 0, 0.25]),
        pick([15, 15, 1.25]),
        pick([0, 0, -0.5]),
    )
    return sampler


def _lookups(bench, w, words, image, sampler):
    """Every number is a multiple of a small power of two, so that no rounding can go either way."""

    def draw(low, high, unit):
        return bench.random.randrange(int(low * unit), int(high * unit)) / unit

    scale, lookups = 8 if sampler.unnormalized else 1, []
    for lane in range(w.lanes):
        if lane % 4 == 0:
            centre = [draw(-1.25, 2.25, 256) if lane % 8 else draw(0, 1, 256) for _ in range(image.axes)]
        lookup = Lookup(
            image,
            sampler,
            w.memory,
            [scale * (part + lane % 4 / 16 + draw(0, 1 / 16, 256)) for part in centre],
        )
        lookup.layer = draw(-1, 4, 4)
        lookup.offsets = [
            bench.random.randrange(-32, 32) >> lane % 5 if "o" in words else 0 for _ in range(3)
        ]
        lookup.lod, lookup.bias, lookup.clamp = (
            draw(-1, 3, 16) * (word in words) for word in ("l", "b", "cl")
        )
        if "c" in words:
            lookup.reference = draw(-0.25, 1.25, 32)
        if "d" in words:
            lookup.gradients = [[scale * draw(-0.5, 0.5, 64) for _ in centre] for _ in range(2)]
        lookups.append(lookup)
    if not words & {"l", "lz", "d"} and bench.target != "gfx90a":
        for lane, lookup in enumerate(lookups):
            corner, *neighbours, _ = (each.point for each in lookups[lane - lane % 4 :][:4])
            lookup.gradients = [[b - a for a, b in zip(corner, other, strict=True)] for other in neighbours]
    return lookups


def _address(bench, use, words, lookup):
    halves = "g16" in words or (use.a16 and bench.generation == 9)
    body = lookup.point + [lookup.layer] * lookup.image.is_array
    return [
        *[join([offset % 64 for offset in lookup.offsets], 8)] * ("o" in words),
        *use.packed([lookup.bias] * ("b" in words)),
        *use.packed([lookup.reference] * ("c" in words), False),
        *itertools.chain(*(use.packed(each, halves) for each in lookup.gradients or () if "d" in words)),
        *use.packed(body + [lookup.lod] * ("l" in words) + [lookup.clamp] * ("cl" in words)),
    ]


@covers(r"image_(?:sample|gather4)(?:_(?:c|cl|d|l|lz|b|o|g16))*|image_get_lod")
def sample(bench, mnemonic, use=None, pairs=None):
    words = set(mnemonic.split("_"))
    if not use:
        use = Use.draw(bench, ("2D", "2D_ARRAY") if "gather4" in words else tuple(TYPES), "lod" not in words)
        use.dmask = 1 << use.dmask % 4 if "gather4" in words else 3 if "lod" in words else use.dmask
    fitting = [each for each in image_formats(bench, use) if "c" not in words or "INT" not in each.kind]
    pairs = pairs or [
        (draw_image(bench, use, bench.random.choice(fitting)), draw_sampler(bench))
        for _ in range(bench.depth)
    ]
    for image, sampler in pairs:
        w = bind(bench, image)
        w.set_scalar(16, sampler.descriptor(bench.generation), 4)
        lookups = _lookups(bench, w, words, image, sampler)
        dwords = use.places(bench, 4 if "gather4" in words else len(use.components))[-1][0] + 1
        use.execute(bench, w, mnemonic, dwords, [_address(bench, use, words, each) for each in lookups])
        use.expect(bench, w, {lane: _result(use, words, lookups[lane]) for lane in w.active})


def _result(use, words, lookup):
    if "lod" in words:
        return [float(lookup.level("INT" not in lookup.image.format.kind)), float(lookup.raw_lod())]
    if "gather4" in words:
        return _numbers(lookup.image, lookup.gather(use.components[0]))
    values = _numbers(lookup.image, lookup.sample())
    return [values[component] for component in use.components]
