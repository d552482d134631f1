import io
import re

import ml_dtypes
import numpy as np
import pytest

from wavetank.cli.arguments import array_files, parsing, values
from wavetank.support.errors import Error


@pytest.fixture(autouse=True)
def folder(monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)


def parse(text, seed=0):
    return values.parse_all([text], seed)[0].value


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("512", 512),
        ("-3", -3),
        ("010", 10),
        ("0xFFu", 255),
        ("0x1f", 31),
        ("1_000", 1000),
        ("2.0", 2.0),
        ("2.5f", 2.5),
        ("1e-3", 0.001),
        ("-inf", -np.inf),
        ("True", True),
        ("null", None),
        ("u32=7", np.uint32(7)),
        ("F32 = 2", np.float32(2)),
        ("double=0.1", np.float64(0.1)),
        ("int8=-128", np.int8(-128)),
        ("u64=0xffffffffffffffff", np.uint64(2**64 - 1)),
        ("i64=1e3", np.int64(1000)),
        ("f16=inf", np.float16("inf")),
        ("bf16=1.5", ml_dtypes.bfloat16(1.5)),
        ("bool=true", np.True_),
        ("u16=1,2", np.array((1, 2), "u2,u2")[()]),
        ("(1, 2.5)", (1, 2.5)),
    ],
)
def test_scalars(text, expected):
    value = parse(text)
    assert (type(value), value) == (type(expected), expected)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("f32[2,3]", np.zeros((2, 3), np.float32)),
        ("f32[2x3]=zeros", np.zeros((2, 3), np.float32)),
        (" Float64 [ 2, 3 ] = ONES ", np.ones((2, 3))),
        ("u8[256]=arange", np.arange(256, dtype=np.uint8)),
        ("i32[1100000]=iota", np.arange(1_100_000, dtype=np.int32)),
        ("f16[2]=-1.5", np.array([-1.5, -1.5], np.float16)),
        ("f32[2]=nan", np.full(2, np.nan, np.float32)),
        ("i16[2,2]=1,2,3,-4", np.array([[1, 2], [3, -4]], np.int16)),
        ("u64[2]=random(0xffffffffffffffff,0x10000000000000000)", np.full(2, 2**64 - 1, np.uint64)),
    ],
)
def test_arrays(text, expected):
    np.testing.assert_array_equal(parse(text), expected, strict=True)


def test_random_fills_have_the_stated_distributions():
    assert set(parse("i32[9000]=random")) == set(range(100))
    assert set(parse("i8[9000]=random(-128,128)")) == set(range(-128, 128))
    assert set(parse("bool[99]=random")) == {False, True}
    for text, low, high in [("f32[9000]=random", 0, 1), ("bf16[9000]=random(-4,2)", -4, 2)]:
        array = parse(text).astype(float)
        assert low <= array.min() < low + 0.02 and high - 0.02 < array.max() <= high
    normal = parse("f64[90000]=normal(5,2)")
    assert (normal.mean(), normal.std()) == pytest.approx((5, 2), abs=0.03)


def test_random_fills_repeat_but_differ_by_position_and_seed():
    first, second = (item.value for item in values.parse_all(["f32[8]=random"] * 2, 0))
    assert (first == parse("f32[8]=random")).all()
    assert (first != second).all()
    assert (first != parse("f32[8]=random", seed=1)).all()


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "expected a .npy or .png file"),
        ("x", "expected a .npy or .png file"),
        ("1,x", "expected a .npy or .png file"),
        ("f31[4]", "unknown type 'f31'; the types are"),
        ("f32[]", "a shape is"),
        ("f32[4,0]", "a shape is"),
        ("f32[2.5]", "a shape is"),
        ("f32[1e9,1e9]", "takes 4,000,000,000,000,000,000 bytes"),
        ("f32[4]=rnd", "unknown fill"),
        ("f32[4]=", "'' is not a number"),
        ("f32[4]=1,2", "2 values for 4 elements"),
        ("f32[4]=random(1)", "two finite numbers"),
        ("f32[4]=random(1,1)", "less than HIGH"),
        ("f32[4]=normal(0,-1)", "negative"),
        ("f16[4]=random(0,1e6)", "too large for f16"),
        ("i32[4]=normal", "floating-point arrays only"),
        ("i64[4]=random(0,1e-320)", "HIGH must be a whole number"),
        ("u8[4]=random(0,257)", "256 does not fit u8"),
        ("u8[257]=arange", "256 does not fit u8"),
        ("u32=-1", "-1 does not fit u32"),
        ("i32=1.5", "1.5 does not fit i32"),
        ("i32=nan", "nan does not fit i32"),
        ("f32=1e39", "too large for f32"),
        ("f64=" + "9" * 400, "too large for f64"),
        ("absent.npy", "cannot read absent.npy: no such file"),
    ],
)
def test_bad_values(text, message):
    with pytest.raises(Error, match=re.escape(message)):
        parse(text)


@pytest.mark.parametrize("layout", [np.asfortranarray, lambda array: array.astype(">f4")])
def test_a_npy_file_keeps_its_values_in_any_layout(tmp_path, layout):
    expected = np.arange(6, dtype=np.float32).reshape(2, 3)
    with open("n=6 [a].NPY", "wb") as stream:
        np.save(stream, layout(expected))
    array = parse("n=6 [a].NPY")
    assert array.tobytes("A") == expected.tobytes()
    assert array.flags.writeable


@pytest.mark.parametrize("dtype", [np.int16, ml_dtypes.bfloat16, [("x", "f4"), ("n", "i4")]])
def test_saved_arrays_read_back(dtype):
    array = np.arange(6).astype(dtype)
    array_files.write("a.npy", array)
    assert (parse("a.npy").dtype, parse("a.npy").tobytes()) == (array.dtype, array.tobytes())


def test_a_npy_file_with_no_dimensions_is_a_scalar():
    np.save("s.npy", np.float32(2))
    assert repr(parse("s.npy")) == "np.float32(2.0)"


def test_raw_files(tmp_path):
    array_files.write("Raw.bin", np.array([[1], [2]], np.uint16))
    assert (tmp_path / "Raw.bin").read_bytes() == b"\1\0\2\0"
    assert parse("u8[2,2]=@Raw.bin").tolist() == [[1, 0], [2, 0]]
    with pytest.raises(Error, match="has 4 bytes, and the array takes 8"):
        parse("f32[2]=@Raw.bin")
    with pytest.raises(Error, match="raw bytes need a type and a shape"):
        parse("Raw.bin")


def saved(save, array):
    stream = io.BytesIO()
    save(stream, array)
    return stream.getvalue()


@pytest.mark.parametrize(
    ("data", "message"),
    [
        (b"", "empty"),
        (b"1,2,3\n", "not a .npy file"),
        (saved(np.save, np.zeros(99))[:-1], "cut short"),
        (saved(np.save, np.zeros(99)).replace(b"(99,)", b"((99,"), "damaged"),
        (saved(np.save, np.array([None])), "Python objects"),
        (saved(np.save, np.array(["a"])), "not numbers"),
        (saved(np.savez, np.zeros(1)), "an .npz archive"),
    ],
    ids=range(7),
)
def test_bad_npy_files(tmp_path, data, message):
    (tmp_path / "a.npy").write_bytes(data)
    with pytest.raises(Error, match=f"cannot read a.npy: .*{message}"):
        parse("a.npy")


@pytest.mark.parametrize("text", ["16,8", "16x8", "16X8", "(16, 8)", "[16,8,]", "0x10,8", "1.6e1, 8"])
def test_dimensions(text):
    assert parsing.dimensions(text, "--grid") == (16, 8)


@pytest.mark.parametrize(
    "text", ["", "0", "-1", "1.5", "1,2,3,4", "1,,2", "a", "inf", "nan", "9" * 5000, "1,024"]
)
def test_bad_dimensions(text):
    with pytest.raises(Error, match="--grid"):
        parsing.dimensions(text, "--grid")


def test_byte_counts_overrides_and_defines():
    assert [parsing.byte_count(text, "--lds") for text in ("0", "0x1b", "4k", "4 KiB", "8B")] == [
        0,
        27,
        4096,
        4096,
        8,
    ]
    assert parsing.overrides(
        ["CUs=20", "clock-mhz = 1.5e3", "l0_policy=fifo", "dual_issue=False", "m={a=[2,1]}"]
    ) == {
        "cus": 20,
        "clock_mhz": 1500,
        "l0_policy": "fifo",
        "dual_issue": False,
        "m": {"a": [2, 1]},
    }
    assert parsing.defines(["A", "B=x=y", "C="]) == {"A": "1", "B": "x=y", "C": ""}
