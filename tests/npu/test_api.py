"""Every call of the instruction sheet against NumPy, and its replay."""

import itertools

import numpy as np
import pytest

from tests.npu.support import EXAMPLE_WORDS, multiply, state
from wavetank.npu import NPU, Fault, Flags, HostHazard, OperandError, Program, decode, from_bf16, to_bf16
from wavetank.support.errors import FileError


@pytest.fixture
def npu(tmp_path):
    """An NPU with data in both memories. What the test does is replayed from a file, and compared."""
    device, random = NPU(), np.random.default_rng(0)
    for memory in (device.host, device.l2):
        memory[:2000] = to_bf16(random.integers(-9, 10, (2000, 8)))
    with device.record() as program:
        device.program = program
        yield device
    program.save(tmp_path / "test.wtnpu")
    again = NPU()
    again.l2[:] = 7
    again.replay(Program.load(tmp_path / "test.wtnpu"))
    device.discard_weights()
    assert state(again) == state(device)
    assert again.profile().record == device.profile().record


def test_the_worked_example():
    npu, cycles = NPU(), []
    assert (npu.host.shape, npu.host.dtype) == ((131072, 8), np.uint16)
    npu.host[0, :3] = [0x3F80, 0xC020, 0x3EC0]
    npu.push_weights("gemv", np.array([[1, 2, 3], [-8, 7, 0]], np.int8), [[0.5], [0.25]])
    for word in EXAMPLE_WORDS:
        npu.run([word])
        cycles.append(npu.cycles)
    assert npu.host[0].tolist() == [0xBFB8, 0xC0CC, 0, 0, 0, 0, 0, 0]
    assert np.diff([0, *cycles]).tolist() == [1, 1, 3, 7, 3]


@pytest.mark.parametrize("suffix", ["", "_async"])
@pytest.mark.parametrize("route", ["div_2_div", "div_2_host", "host_2_div"])
def test_dense_copies(npu, route, suffix):
    source, target = (npu.host if side == "host" else npu.l2 for side in route.split("_2_"))
    expected = target.copy()
    expected[110:128] = source[100:118]
    npu.memset_shape(entry=63, a=17, b=3, c=2)
    getattr(npu, f"memcpy_{route}{suffix}")(dest=110, src=100, shape_ptr=63)
    npu.synchronize()
    assert np.array_equal(target, expected)
    assert decode(npu.program.words[-1]).fields["async"] == bool(suffix)


@pytest.mark.parametrize("suffix", ["", "_async"])
@pytest.mark.parametrize("sides", [("npu", "npu"), ("npu", "host"), (0, 1)])
@pytest.mark.parametrize("planes", [1, 3])
def test_pitched_copies(npu, planes, sides, suffix):
    source, target = (npu.host if side in ("host", 0) else npu.l2 for side in sides)
    expected = target[:2000].copy()
    expected[300:420].reshape(3, 8, 5, 8)[:planes, :4, :2] = source[200:410].reshape(3, 10, 7, 8)[
        :planes, :4, :2
    ]
    common = {"from_": sides[0], "to": sides[1], "dest": 300, "src": 200, "x": 12, "y": 4}
    common |= {"src_pitch": 7, "dest_pitch": 5, "shape_ptr": 9, "aux": 5000, "host_word": 6000}
    if planes == 1:
        getattr(npu, f"memcpy_2D{suffix}")(**common)
    else:
        getattr(npu, f"memcpy_3D{suffix}")(**common, z=3, src_plane_pitch=70, dest_plane_pitch=40)
    assert np.array_equal(target[:2000], expected)
    assert [decode(word).mnemonic for word in npu.program.words] == ["MEMSET", "MEMCPY", "MEMSET", "MEMCPY"]
    assert decode(npu.program.words[-1]).fields["async"] == bool(suffix)


@pytest.mark.parametrize("change", [{"aux": 0}, {"dest_pitch": 1}, {"src": 114_687}, {"y": 0}, {"to": "gpu"}])
def test_a_pitched_copy_that_fails_changes_nothing(npu, change):
    before = state(npu)
    good = {"from_": 1, "to": 1, "dest": 0, "src": 0, "x": 16, "y": 2, "src_pitch": 2, "dest_pitch": 2}
    with pytest.raises((Fault, OperandError)):
        npu.memcpy_2D(**{"shape_ptr": 0, "aux": 9, "host_word": 9} | good | change)
    assert state(npu) == before


def test_the_memsets(npu):
    l2 = npu.l2.copy()
    npu.memset(select=1, entry=0, a=131_071, b=2, c=3)
    npu.memset_shape(entry=63, a=4, b=5, c=6)
    npu.memset_weight(entry=7, a=768, b=50_257, c=32)
    assert npu.weight_ram[[0, 7]].tolist() == [[131_071, 2, 3], [768, 50_257, 32]]
    assert npu.shape_ram[63].tolist() == [4, 5, 6]
    npu.mem_all_clear()
    assert not npu.shape_ram.any() and not npu.weight_ram.any() and np.array_equal(npu.l2, l2)


@pytest.mark.parametrize(("engine", "y", "z"), [("gemv", 1, 1), ("gemm", 1, 1), ("gemm", 3, 2)])
def test_products_with_every_set_of_flags(npu, engine, y, z):
    random, m = np.random.default_rng(1), y * z
    for flags in range(0, 64, 4):
        x, weights = random.integers(-100, 100, (m, 70)), random.integers(-8, 8, (21, 70))
        scales = random.integers(1, 30, (21, 2)) / 16
        old = from_bf16(npu.l2[500 : 500 + 3 * m]).reshape(m, 24)[:, :21]
        npu.write_host(0, x, fixed_point=not flags & Flags.ALIGN)
        npu.memset_shape(entry=1, a=70, b=y, c=z)
        npu.memset_weight(entry=2, a=70, b=21, c=64)
        npu.memcpy_host_2_div(dest=10, src=0, shape_ptr=1)
        npu.push_weights(engine, weights, scales if flags & Flags.SCALE else None)
        getattr(npu, engine.upper())(dest=500, src=10, flags=flags, size_ptr=2, shape_ptr=1, lanes={0, 2})
        exact = x @ (weights * (scales.repeat(64, axis=1)[:, :70] if flags & Flags.SCALE else 1)).T
        expected = to_bf16(np.pad(exact + old * bool(flags & Flags.ACCM), ((0, 0), (0, 3))))
        assert np.array_equal(npu.l2[500 : 500 + 3 * m].reshape(m, 24), expected)
        assert npu.shape_ram[1].tolist() == [21 if flags & Flags.UPDATE else 70, y, z]


def test_a_packet_is_only_bytes(npu):
    npu.l2[:8] = to_bf16(1)
    npu.memset_shape(entry=0, a=64, b=1, c=1)
    npu.memset_weight(entry=0, a=64, b=1, c=0)
    npu.push_weights("gemv", np.array([[1] * 32, [2] * 32]))
    npu.GEMV(dest=9, src=0, flags=Flags.ALIGN, size_ptr=0, shape_ptr=0)
    assert from_bf16(npu.l2[9, 0]) == 96


def test_blocks_are_added_in_ascending_order_and_rounded_twice():
    def dot(values, positions):
        x = np.zeros(96)
        x[positions] = values
        npu = NPU()
        npu.l2[:12] = to_bf16(x).reshape(12, 8)
        npu.memset_shape(entry=0, a=96, b=1, c=1)
        npu.memset_weight(entry=0, a=96, b=1, c=0)
        npu.push_weights("gemv", np.ones((1, 96), int))
        npu.GEMV(dest=0, src=0, flags=Flags.ALIGN, size_ptr=0, shape_ptr=0)
        return from_bf16(npu.l2[0, 0])

    assert dot([2.0**60, 1, -(2.0**60)], [0, 32, 64]) == 0
    assert dot([2.0**60, -(2.0**60), 1], [0, 32, 64]) == 1
    assert dot([1, 2.0**-8, 2.0**-30], [0, 32, 64]) == 1  # Rounded once, it would be 1 + 2**-7.
    assert dot([2.0**127, 2.0**127], [0, 1]) == np.inf


FAULTS = [
    ("shape", r"X = 9, but weight entry 0 has K = 8", {"shape": (9, 1, 1)}),
    ("shape", "none may be zero", {"shape": (8, 1, 0)}),
    ("shape", "K and N may not be zero", {"sizes": (8, 0, 0)}),
    ("shape", "GEMV takes one row", {"shape": (8, 1, 2)}),
    ("shape", "not a multiple of 32", {"sizes": (8, 2, 8)}),
    ("address", "input reaches .* L2 ends at 0x1BFFF", {"src": 0x1C000}),
    ("address", "output reaches", {"dest": 0x1FFFF}),
    ("weights", "gemv weight queue is empty", {"engine": "gemm"}),
    ("weights", "has 36 bytes .* takes 32 bytes", {"flags": 32}),
    ("weights", "takes 54 bytes", {"sizes": (8, 3, 0)}),
    ("value", r"input \[0, 1\] is inf", {"src": 3000}),
    ("value", r"accumulated value \[0, 1\] is inf \(L2 word 0x00BB8\)", {"dest": 3000}),
    ("value", r"scale \[1, 0\] is nan", {"scales": [1, np.nan]}),
]


@pytest.mark.parametrize(("kind", "message", "change"), FAULTS)
def test_a_fault_names_the_instruction_and_leaves_the_state(npu, kind, message, change):
    case = {
        "shape": (8, 1, 1),
        "sizes": (8, 2, 0),
        "src": 0,
        "dest": 1,
        "flags": 60,
        "scales": [1, 1],
    } | change
    npu.l2[3000, 1] = 0x7F80
    npu.memset_shape(entry=0, **dict(zip("abc", case["shape"], strict=True)))
    npu.memset_weight(entry=0, **dict(zip("abc", case["sizes"], strict=True)))
    npu.push_weights(case.get("engine", "gemv"), np.ones((2, 8), int), case["scales"])
    before = state(npu)
    with pytest.raises(Fault, match=rf"{kind} fault at instruction 2 \(GEMV dest=.*{message}") as caught:
        npu.GEMV(dest=case["dest"], src=case["src"], flags=case["flags"], size_ptr=0, shape_ptr=0)
    assert (caught.value.kind, caught.value.pc, state(npu)) == (kind, 2, before)


def test_a_run_stops_at_its_fault(npu):
    with pytest.raises(Fault, match=r"instruction 1 .*opcode 15") as caught:
        npu.run([EXAMPLE_WORDS[0], 15 << 60, EXAMPLE_WORDS[1]])
    assert (caught.value.word, npu.weight_ram.any(), npu.shape_ram.any()) == (15 << 60, True, False)


def test_a_huge_copy_onto_one_word_faults_at_once(npu):
    npu.l2[1] = 0
    npu.memset_shape(entry=0, a=1, b=131_071, c=131_071)
    with pytest.raises(Fault, match="overlap"):
        npu.run([0x2C00000000000080])


@pytest.mark.parametrize(
    "call",
    [
        lambda npu: npu.run([EXAMPLE_WORDS[0], 1 << 64]),
        lambda npu: npu.run("MEMSET select=0"),
        lambda npu: npu.memset_shape(entry=64, a=1, b=1, c=1),
        lambda npu: npu.GEMV(dest=0, src=0, size_ptr=0, shape_ptr=0, lanes={4}),
        lambda npu: npu.GEMM(dest=0, src=0, size_ptr=0, shape_ptr=0, lanes=3),
        lambda npu: npu.push_weights("gemv", [[8]]),
        lambda npu: npu.push_weights("gemv", np.array([[248]], np.uint8)),
        lambda npu: npu.push_weights("gemv", [[0.5]]),
        lambda npu: npu.push_weights("gemv", [[1], [1, 2]]),
        lambda npu: npu.push_weights("gemv", [[1]], [1, 2]),
        lambda npu: npu.push_weights("dot", [[1]]),
        lambda npu: npu.write_host(131_071, np.ones(9)),
        lambda npu: npu.write_host(0, [40_000], fixed_point=True),
        lambda npu: npu.read_host(-1, 8),
    ],
)
def test_bad_arguments_are_rejected(call):
    npu = NPU()
    before = state(npu)
    with pytest.raises(OperandError):
        call(npu)
    assert state(npu) == before


def test_the_host_must_wait_for_copies_that_it_depends_on(npu):
    npu.memset_shape(entry=1, a=8, b=4, c=1)
    npu.memcpy_div_2_host_async(dest=10, src=0, shape_ptr=1)
    npu.memcpy_host_2_div_async(dest=100, src=20, shape_ptr=1)
    multiply(npu, "gemv", 1, 64, 64, src=1000)  # Long enough for both copies, on this chip.
    npu.read_host(20, 8), npu.write_host(14, [1])
    with pytest.raises(HostHazard, match="synchronize"):
        npu.read_host(13, 8)
    with pytest.raises(HostHazard):
        npu.write_host(23, [1])
    multiply(npu, "gemv", 1, 8, 8, src=100)  # The interlock waits for the second copy, and so for the first.
    assert np.array_equal(npu.read_host(10, (4, 8)), from_bf16(npu.l2[:4]))


def test_reset(npu):
    multiply(npu, "gemm", 2, 8, 8)
    npu.push_weights("gemm", [[1]])
    npu.reset()
    assert state(npu) == state(NPU())


def test_a_recordings_words_and_packets_run_on_new_inputs():
    first, second = NPU(), NPU()
    with first.record() as program:
        first.push_weights("gemv", [[1, 2, 3], [-8, 7, 0]], [0.5, 0.25])
        first.run(EXAMPLE_WORDS)
    second.write_host(0, [2, 0, 0])
    for engine, packet in program.packets:
        second.push_weights(engine, packet)
    second.run(program.words)
    assert second.read_host(0, 2).tolist() == [1, -4]


def test_a_recording_of_format_1_opens(request):
    npu = NPU()
    npu.replay(Program.load(request.path.with_name("version1.wtnpu")))
    assert (npu.read_host(0, 2).tolist(), npu.cycles) == ([-1.4375, -6.375], 15)


def test_a_damaged_recording_is_refused(request, tmp_path):
    data = request.path.with_name("version1.wtnpu").read_bytes()
    flipped = (data[:at] + bytes([data[at] ^ 0x40]) + data[at + 1 :] for at in range(0, len(data), 7))
    for damaged in itertools.chain(flipped, (data[:end] for end in range(0, len(data), 9))):
        (tmp_path / "bad.wtnpu").write_bytes(damaged)
        with pytest.raises(FileError, match=r"bad\.wtnpu"):
            Program.load(tmp_path / "bad.wtnpu")
