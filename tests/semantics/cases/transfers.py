"""Vector loads and stores."""

import itertools

from tests.semantics.bench import CDNA
from tests.semantics.bench.wave import registers
from tests.semantics.cases import covers
from tests.semantics.paths import Path, set_descriptor
from tests.semantics.reference.bits import join, split
from tests.semantics.reference.memory import Transfer, read, write

_SIZES = r"(?:d16_)?(?:hi_)?(?:[us]?byte|[us]?short|dword|dwordx\d|[bui]\d+)(?:_d16)?(?:_hi)?"
_KINDS = "(?:ds|flat|global|scratch|buffer)"


def deliver(w, dst, transfer, values):
    """With ECC, which CDNA chips have on, a 16-bit load clears the other half of its register."""
    values = [transfer.extended(value) for value in values]
    if transfer.half is None or w.shape.target in CDNA:
        w.write(dst, values if transfer.half is None else [0] * w.lanes, 32 * transfer.dwords)
    if transfer.half is not None:
        w.write(dst, values, 16, 16 * transfer.half)


@covers(rf"{_KINDS}_(?:load|read)_{_SIZES}")
def load(bench, mnemonic):
    transfer = Transfer.of(mnemonic)
    for path in Path.all(bench, mnemonic):
        for dst in (0, 12):  # The second overwrites the address.
            for w, offsets in path.patterns(transfer.size, chosen=slice(4, 6) if dst else slice(None)):
                path.aim(w, offsets)
                w.execute(path.text(mnemonic, dst=registers(dst, transfer.dwords)))
                values = [read(path.data(w, lane), at, transfer.size) for lane, at in enumerate(offsets)]
                deliver(w, dst, transfer, values)


@covers(rf"{_KINDS}_(?:store|write)_{_SIZES}")
def store(bench, mnemonic):
    """Where lanes share an address, the highest wins, as the manuals say of ds_permute_b32."""
    transfer = Transfer.of(mnemonic)
    for path in Path.all(bench, mnemonic):
        for w, offsets in path.patterns(transfer.size):
            path.aim(w, offsets)
            w.execute(path.text(mnemonic, data=registers(4, transfer.dwords)))
            values = w.vector(4, transfer.dwords)
            for lane in w.active:
                write(
                    path.data(w, lane),
                    offsets[lane],
                    transfer.size,
                    values[lane] >> 16 * (transfer.half or 0),
                )


@covers(r"ds_(read|load|write|store|wrxchg|storexchg)(?:2|_2addr)(st64|_stride64|)(?:_rtn)?_b(32|64)")
def two_addresses(bench, mnemonic, verb, strided, bits):
    bits, size = int(bits), int(bits) // 8
    loads, stores = verb not in ("write", "store"), verb not in ("read", "load")
    path, unit = Path(bench, "ds", "lds"), size * (64 if strided else 1)
    for dst, first, second in ((0, 0, 1), (12, 3, 2)) if strided else ((0, 0, 1), (12, 200, 65)):
        for w in bench.waves():
            spacing = 2 * size if second == 1 and not strided else size
            offsets = [spacing * lane for lane in bench.random.sample(range(w.lanes), w.lanes)]
            path.aim(w, offsets)
            operands = [registers(dst, size // 2)] * loads + ["v12"]
            operands += [registers(4, size // 4), registers(8, size // 4)] * stores
            w.execute(f"{mnemonic} {', '.join(operands)} offset0:{first} offset1:{second}")
            old = [0] * w.lanes
            for part, (offset, data) in enumerate([(first, w.vector(4, 2)), (second, w.vector(8, 2))]):
                for lane in w.active:
                    old[lane] |= read(w.lds, offsets[lane] + offset * unit, size) << part * bits
                    if stores:
                        write(w.lds, offsets[lane] + offset * unit, size, data[lane])
            if loads:
                w.write(dst, old, 2 * bits)


@covers(r"(ds|global)_(read|load|write|store)_(?:dword_addtid|addtid_b32)")
def by_lane_number(bench, mnemonic, kind, verb):
    for w in bench.waves():
        w.m0 = 0xABCD0000 | 100
        w.set_scalar(4, w.address + 100, 2)
        w.execute(f"{mnemonic} v1{', s[4:5]' * (kind == 'global')} offset:28")
        words = (w.lds if kind == "ds" else w.memory).view("u4")[32:]
        for lane in w.active:
            if verb in ("read", "load"):
                w.v[1][lane] = words[lane]
            else:
                words[lane] = w.v[1][lane]


@covers(r"(?:global|scratch)_load_lds_\w+")
def load_to_lds(bench, mnemonic, flag=""):
    """A lane fills at least a dword, and three have the room of four. The offset moves both addresses."""
    transfer, path = Transfer.of(mnemonic), Path.all(bench, mnemonic)[0]
    path.offset = 8 * (path.space == "memory")
    for w, offsets in path.patterns(transfer.size):
        path.aim(w, offsets)
        w.m0 = 512
        w.execute(path.text(mnemonic, flags=flag))
        for lane in w.active:
            value = transfer.extended(read(path.data(w, lane), offsets[lane], transfer.size))
            step = 4 if transfer.dwords == 1 else 16
            write(w.lds, 512 + path.offset + step * lane, 4 * transfer.dwords, value)


def _transposed(bench, mnemonic, size, bits, origin, readers=64):
    """`origin` gives the lane and the element that read a result's lane and element."""
    path, dwords = Path.all(bench, mnemonic)[0], size // 4 * min(readers, bench.lanes) // bench.lanes
    for w, offsets in path.patterns(size, aligned=True, chosen=slice(0, 6, 2)):
        path.aim(w, offsets)
        w.v[12][readers:] = 0xDEAD0000
        w.execute(path.text(mnemonic, dst=registers(12, dwords)))
        rows = [split(read(path.data(w, 0), offset, size), bits, 8 * size // bits) for offset in offsets]
        places = [[origin(lane, index) for index in range(32 * dwords // bits)] for lane in range(w.lanes)]
        w.write(12, [join([rows[lane][index] for lane, index in own], bits) for own in places], 32 * dwords)


@covers(r"ds_read_b(64|96)_tr_b(\d+)")
def transposed_from_lds(bench, mnemonic, whole, bits):
    """As AMD's rocjitsu has the wider two, and Composable Kernel and Triton all four."""
    origin = {
        16: lambda lane, n: (lane & ~15 | 4 * n + (lane >> 2 & 3), lane & 3),
        8: lambda lane, n: (lane & ~15 | 2 * n + (lane >> 3 & 1), lane & 7),
    }.get(int(bits), lambda lane, n: (lane & ~15 | n, lane & 15))
    _transposed(bench, mnemonic, int(whole) // 8, int(bits), origin)


@covers(r"global_load_tr_b(64|128)")
def transposed_from_memory(bench, mnemonic, whole):
    """As users probed it on gfx1201 cards. A wave64's upper lanes get the last four elements."""

    def origin(lane, n):
        n, lane = n + lane // 32 * 4, lane % 32
        return (lane & ~7 | n if whole == "128" else lane & 16 | lane >> 1 & 4 | n & 3 | n << 1 & 8), lane & 7

    _transposed(bench, mnemonic, int(whole) // 8, int(whole) // 8, origin, readers=32)


@covers(r"(?:global|scratch)_(load|store)_block")
def block(bench, mnemonic, verb):
    path = Path.all(bench, mnemonic)[0]
    for mask in (0, 1, 0b1010_0110_0101):
        for w in bench.waves():
            offsets = [8 if path.space == "scratch" else 64 * lane for lane in range(w.lanes)]
            path.aim(w, offsets)
            w.m0 = mask
            w.execute(path.text(mnemonic, **{"dst" if verb == "load" else "data": "v[0:31]"}))
            for lane, dword in itertools.product(w.active, (n for n in range(12) if mask >> n & 1)):
                place = path.data(w, lane), offsets[lane] + 4 * dword, 4
                if verb == "load":
                    w.v[dword][lane] = read(*place)
                else:
                    write(*place, int(w.v[dword][lane]))


@covers("buffer_store_lds_dword")
def store_from_lds(bench, mnemonic):
    """As CLRX describes it. The descriptor adds the lane number, times a stride of 4."""
    for w in bench.waves():
        set_descriptor(w, stride=4, last=1 << 23 | 0xFAC)
        w.m0, w.s[8] = 512, 16
        w.execute(f"{mnemonic} s[4:7], s8 offset:8 lds")
        for lane in w.active:
            write(w.memory, 24 + 4 * lane, 4, read(w.lds, 520 + 4 * lane, 4))
