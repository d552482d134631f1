"""All the compressed bundles of one binary share one limit, and only what is needed counts in full."""

import pytest

import wavetank as wt
from tests.binary import samples
from wavetank import binary
from wavetank.binary import compression, in_memory

MIB = 1 << 20
TARGETS = ["gfx1010", "gfx900", "gfx803", "gfx1030"]


@pytest.fixture(autouse=True)
def _small_limit(monkeypatch):
    monkeypatch.setattr(compression, "MAX_EXPANDED_BYTES", 10 * MIB)


def bundle(size, targets=TARGETS[:1], version=3):
    """With members of `size` bytes each."""
    codes = {each: samples.toolchain.compile(samples.kernel(), lang="asm", target=each) for each in targets}
    members = {
        f"hipv4-amdgcn-amd-amdhsa--{name}": code.data.ljust(size, b"\0") for name, code in codes.items()
    }
    return samples.compressed(samples.bundle(members), version, 1)


def offer(data, allowance=None):
    return in_memory.offer(lambda offset, size: data[offset : offset + size], "the program", allowance)


@pytest.mark.parametrize("version", [1, 2, 3])
def test_bundles_that_each_fit_may_not_together(tmp_path, version):
    one = bundle(3 * MIB, version=version)
    assert len(wt.Device().load(samples.host_program(one * 3, tmp_path)).codes) == 3
    for data in (one * 4, samples.host_program(one * 4, tmp_path)):
        with pytest.raises(wt.LoadError, match="the limit is 10,485,760"):
            wt.Device().load(data)


@pytest.mark.parametrize("head", [b"", samples.bundle({})])
def test_padding_counts_too(head):
    with pytest.raises(wt.LoadError, match="the limit is"):
        wt.Device().load(samples.compressed(head + bytes(4 * MIB), 3, 1) * 3)


def test_too_much_is_refused_before_the_first_is_expanded():
    damaged = bundle(9 * MIB)[:-2] + b"??"
    with pytest.raises(wt.LoadError, match="damaged"):
        binary.read(damaged, "one")
    with pytest.raises(wt.LoadError, match="the limit is"):
        binary.read(damaged * 2, "two")


def test_a_library_for_many_chips_loads_on_each():
    library = bundle(MIB, TARGETS) * 6
    for chip in ("rx5700xt", "vega64"):
        gpu = wt.Device(chip)
        assert [code.target for code in gpu.load(library).codes] == [gpu.target.name] * 6
    with pytest.raises(wt.LoadError, match=r"built for gfx1010, gfx1030, gfx803, gfx900, but mi300x"):
        wt.Device("mi300x").load(library)
    with pytest.raises(wt.LoadError, match="the limit is"):  # Time is limited too.
        wt.Device("mi300x").load(library * 10)


def test_a_program_pays_only_for_the_code_that_it_uses():
    allowance = compression.Allowance()
    offers = [offer(bundle(2 * MIB, TARGETS), allowance) for _ in range(20)]
    assert all(list(each) == TARGETS for each in offers)
    assert [each["gfx900"]()[0].target for each in offers[:4]] == ["gfx900"] * 4
    with pytest.raises(wt.LoadError, match="the limit is"):
        offers[4]["gfx900"]()


def test_a_compressed_member_of_a_plain_bundle_counts():
    allowance, data = compression.Allowance(), samples.bundle({"hip--gfx1010": bundle(6 * MIB)})
    assert offer(data, allowance)["gfx1010"]()
    with pytest.raises(wt.LoadError, match="the limit is"):
        offer(data, allowance)["gfx1010"]()
