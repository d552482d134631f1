import dataclasses
import json
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from tests.record import samples
from wavetank.record import schema, storage
from wavetank.support.errors import FileError

# Never regenerate this file: it stands for the profiles that users have saved.
VERSION_1 = Path(__file__).with_name("version1.json")


def edited(path, value):
    document = json.loads(VERSION_1.read_text())
    *parents, last = path
    place = document
    for step in parents:
        place = place[step]
    if value is ...:
        del place[last]
    else:
        place[last] = value
    return json.dumps(document)


def test_a_record_reloads_whole():
    assert storage.from_json(storage.to_json(samples.record())) == samples.record()


def test_a_chip_is_spelt_out_once():
    chip = samples.launch().chip
    other = dataclasses.replace(chip, keys={"cus": 64})
    copies = [schema.Copy(kind="fill", chip=each, bytes=4, cycles=1) for each in (chip, other, chip)]
    record = schema.Record(launches=[samples.launch(), samples.launch()], copies=copies)
    text = storage.to_json(record)
    document = json.loads(text)
    assert ["keys" in each["chip"] for each in document["launches"]] == [True, True]
    assert ["keys" in each["chip"] for each in document["copies"]] == [False, True, False]
    assert storage.from_json(text) == record


def test_a_version_1_file_opens():
    record = storage.load(VERSION_1)
    assert record == samples.record()
    (launch,) = record.launches
    assert launch.seconds == 2.5e-6
    assert (launch.workgroups, launch.waves, launch.wave_cycles) == (8, 16, 10_000)
    assert [cache.hit_rate for cache in launch.caches] == [0.75, None]
    assert record.npu_runs[0].code[0].word == 0xF000_0000_0000_0001


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_file_opens_after_an_editor_saved_it(tmp_path, encoding):
    text = json.dumps(json.loads(VERSION_1.read_text()), indent=2, sort_keys=True).replace("\n", "\r\n")
    (tmp_path / "my profile.JSON").write_bytes(text.encode(encoding))
    assert storage.load(tmp_path / "my profile.JSON") == samples.record()


def test_numpy_numbers_are_saved_as_numbers():
    record = samples.record()
    record.launches[0].cycles = np.int64(5000)
    record.launches[0].units[0].utilisation = np.float32(0.25)
    assert storage.from_json(storage.to_json(record)) == samples.record()


def test_a_file_name_that_is_not_unicode_survives():
    record = samples.record()
    record.launches[0].code[0].file = "caf\udce9.hip"
    record.sources["caf\udce9.hip"] = "int i;"
    assert storage.from_json(storage.to_json(record)) == record


def test_a_field_from_a_later_release_is_ignored():
    assert storage.from_json(edited(["launches", 0, "novelty"], 1)) == samples.record()


@pytest.mark.parametrize(
    ("path", "value", "message"),
    [
        (["schema_version"], 2, "schema version 2, and this release reads up to 1; upgrade"),
        (["schema_version"], "1", "damaged: schema_version"),
        (["schema_version"], ..., "damaged: schema_version"),
        (["format"], "other", "not a saved profile"),
        (["launches"], 3, "damaged: launches: "),
        (["launches", 0, "cycles"], ..., "launches.0.cycles: field required"),
        (["launches", 0, "cycles"], "many", "launches.0.cycles: .*integer"),
        (["launches", 0, "cycles"], -1, "launches.0: .*negative"),
        (["launches", 0, "cycles"], 10**400, "out of range"),
        (["launches", 0, "grid"], [1, 2], "launches.0.grid"),
        (["launches", 0, "wave_size"], 0, "wave_size must be at least 1"),
        (["launches", 0, "units", 0, "utilisation"], float("nan"), "NaN is out of range"),
        (["launches", 0, "units", 0, "utilisation"], "nan", "launches.0.units.0.utilisation"),
        (["launches", 0, "timeline", "tracks", 0, "spans", 0, "end"], -5, "ends before it starts"),
        (["npu_runs", 0, "chip", "clock_mhz"], 0, "npu_runs.0.chip.clock_mhz"),
    ],
)
def test_damage_is_named(path, value, message):
    with pytest.raises(FileError, match=f"^old.json .*{message}"):
        storage.from_json(edited(path, value), "old.json")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "cut short or is not JSON"),
        (VERSION_1.read_text()[:900], "cut short or is not JSON"),
        ("[1]", "not a saved profile"),
        ("[" * 200_000, "nested too deeply"),
    ],
    ids=["empty", "truncated", "foreign", "deep"],
)
def test_other_files_are_refused(text, message):
    with pytest.raises(FileError, match=message):
        storage.from_json(text)


def test_importing_the_record_loads_no_heavy_library():
    script = "import sys, wavetank.analysis, wavetank.report; print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True).stdout
    assert "wavetank.record.schema" in loaded.split()
    assert not {"numpy", "pydantic", "rich", "llvmlite"} & set(loaded.split())
