import dataclasses
import json
import pickle
import re
from pathlib import Path

import numpy as np
import pytest

from wavetank import chips
from wavetank.chips.schema import DEFAULTS
from wavetank.support.errors import ChipError


def chip_file(tmp_path, text, name="my chip.toml"):
    path = tmp_path / name
    path.write_bytes(text if isinstance(text, bytes) else text.encode())
    return path


def test_the_presets_cover_seven_targets():
    assert {name: chips.load(name).target for name in chips.presets()} == {
        "rx590": "gfx803",
        "vega64": "gfx900",
        "rx5700xt": "gfx1010",
        "rx6900xt": "gfx1030",
        "rx7900xtx": "gfx1100",
        "mi210": "gfx90a",
        "mi300x": "gfx942",
    }


@pytest.mark.parametrize("name", chips.presets())
def test_every_number_of_a_preset_has_a_source(name):
    text = (Path(chips.__file__).parent / "presets" / f"{name}.toml").read_text()
    numbers = re.findall(r"^(?!format)\w+ = [\d.]+.*", text, re.MULTILINE)
    assert numbers
    assert [line for line in numbers if "#" not in line] == []


def test_overrides_change_a_copy_and_void_its_validation():
    small = chips.load("RX6900XT", cus=np.int64(28), clock_mhz=2500.5)
    assert (small.cus, small.clock_mhz, chips.load("rx6900xt").cus) == (28, 2500.5, 80)
    assert "not validated itself" in small.validation
    assert chips.load("rx6900xt", cus=80) == chips.load("rx6900xt")
    assert pickle.loads(pickle.dumps(small)) == small == chips.load("rx6900xt", **small.as_dict())
    with pytest.raises(dataclasses.FrozenInstanceError):
        small.cus = 2


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_file_starts_from_its_base(tmp_path, encoding):
    text = 'base = "rx6900xt"\r\ncus = 28\r\nl2_policy = "FIFO"\r\n'
    chip = chips.load(chip_file(tmp_path, text.encode(encoding)))
    assert (chip.name, chip.cus, chip.l2_policy, chip.infinity_cache_mib) == ("my chip", 28, "fifo", 128)


def test_a_base_may_be_a_file_or_follow_from_the_target(tmp_path):
    chip_file(tmp_path, 'target = "gfx90a"\ncus = 110', "die.toml")
    chip = chips.load(chip_file(tmp_path, 'base = "die.toml"\ndram_gbps = 1000'))
    assert (chip.cus, chip.dram_gbps, chip.l2_kib) == (110, 1000, 8192)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("l2_kb = 1", "unknown key 'l2_kb'; did you mean 'l2_kib'"),
        ("cus = 0", "cus must be a whole number from 1"),
        ("cus = 2.5", "cus must be a whole number"),
        ("cus = true", "cus must be a whole number"),
        ('cus = "40"', "cus must be a whole number"),
        ("cus = 3", "cus must be even"),
        ("clock_mhz = nan", "clock_mhz must be a number"),
        ("l0_line = 100", "l0_line must be one of 32, 64"),
        ("l2_ways = 7", "l2_kib must be a whole number of sets"),
        ('l2_policy = "best"', "l2_policy must be one of lru"),
        ('target = "gfx900"', "start from vega64"),
        ("format = 2", "reads format 1"),
        ("[matrix_cycles]\nv_x = [4, 4]", "first number is the greater"),
        ('name = "\\u001b[2J"', "printable text"),
        ("cus = ", "not valid TOML"),
        ("cus = " + "[" * 5000, "not valid TOML"),
    ],
    ids=lambda value: value[:20],
)
def test_a_wrong_file_is_named_with_its_fault(tmp_path, text, message):
    with pytest.raises(ChipError, match=f"my chip.toml.*{message}"):
        chips.load(chip_file(tmp_path, f'base = "rx5700xt"\n{text}\n'))


def test_unknown_chips_and_circles(tmp_path):
    with pytest.raises(ChipError, match="did you mean 'rx5700xt'"):
        chips.load("rx5700")
    with pytest.raises(ChipError, match="no such file"):
        chips.load(tmp_path / "absent.toml")
    with pytest.raises(ChipError, match="needs a target"):
        chips.load(chip_file(tmp_path, ""))
    with pytest.raises(ChipError, match="in a circle"):
        chips.load(chip_file(tmp_path, 'base = "my chip.toml"'))


def test_every_key_is_documented():
    page = (Path(__file__).parents[2] / "docs" / "chip-files.md").read_text()
    assert [key for key in chips.load("rx5700xt").as_dict() if f"| `{key}` |" not in page] == []


def test_text_copied_from_a_page(tmp_path):
    path = tmp_path / "chip.toml"
    path.write_text('base =\xa0"vega64"\ncus\xa0= 56\nname = "👨\u200d💻"', encoding="utf-8")
    assert (chips.load(path).cus, chips.load(path).name) == (56, "👨\u200d💻")


def test_a_complete_file_of_the_first_release_gets_later_keys_from_its_preset(tmp_path):
    keys = {key: value for key, value in chips.load("vega64").as_dict().items() if key not in DEFAULTS}
    path = tmp_path / "old.toml"
    path.write_text("".join(f"{key} = {json.dumps(value)}\n" for key, value in keys.items()))
    assert chips.load(path) == chips.load("vega64")
    assert chips.Chip(**keys).cus == 64
