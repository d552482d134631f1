import hashlib
import io
import json
import tarfile
import zipfile
from concurrent.futures import ThreadPoolExecutor

import pytest
import zstandard

from wavetank import toolchain
from wavetank.support.errors import CompileError
from wavetank.toolchain import device_libraries as libs

SINE = "__global__ void k(float* x) { *x = sinf(*x); }"


@pytest.fixture
def offline(tmp_path, monkeypatch):
    async def refuse(client, url):
        raise OSError("no route to host")

    monkeypatch.setattr("rattler.package_streaming.download_bytes", refuse)
    monkeypatch.setenv("WAVETANK_CACHE", str(tmp_path / "cache"))
    monkeypatch.setenv("ROCM_PATH", str(tmp_path / "rocm"))
    monkeypatch.delenv("WAVETANK_DEVICE_LIBS", raising=False)


@pytest.fixture
def package(offline, monkeypatch):
    """The bytes of a small .conda file that stands in for the pinned one."""

    def tar(path, data):
        with tarfile.open(fileobj=(stream := io.BytesIO()), mode="w") as archive:
            entry = tarfile.TarInfo(path)
            entry.size = len(data)
            archive.addfile(entry, io.BytesIO(data))
        return zstandard.compress(stream.getvalue())

    with zipfile.ZipFile(stream := io.BytesIO(), "w") as archive:
        archive.writestr("metadata.json", json.dumps({"conda_pkg_format_version": 2}))
        archive.writestr("pkg-x.tar.zst", tar("lib/amdgcn/bitcode/ocml.bc", b"bitcode"))
        archive.writestr("info-x.tar.zst", tar("info/index.json", b"{}"))
    data = stream.getvalue()
    monkeypatch.setattr(libs, "BITCODE", libs.BITCODE._replace(sha256=hashlib.sha256(data).hexdigest()))
    return data


def test_plain_hip_needs_no_library(offline):
    text = """__global__ void k(float* x) {
      assert(*x); printf("%f", expf(*x) + logf(*x) + rsqrtf(*x) + __sinf(*x) + sqrt(1.0 + *x)); }"""
    assert len(toolchain.compile(text, lang="hip", target="gfx1010").printf_formats) == 2


@pytest.mark.parametrize(("lang", "reason"), [("hip", "calls __ocml_sin_f32"), ("opencl", "is OpenCL")])
def test_offline_the_error_says_what_to_supply(offline, lang, reason):
    with pytest.raises(CompileError, match=f"(?s){reason}.*no route to host.*WAVETANK_DEVICE_LIBS.*6.4.3"):
        toolchain.compile(SINE, lang=lang, target="gfx1010")


@pytest.mark.parametrize("variable", ["WAVETANK_DEVICE_LIBS", "ROCM_PATH"])
def test_an_install_is_used(libraries, offline, tmp_path, monkeypatch, variable):
    (tmp_path / "install" / "amdgcn").mkdir(parents=True)
    (tmp_path / "install" / "amdgcn" / "bitcode").symlink_to(libraries.bitcode)
    monkeypatch.setenv(variable, str(tmp_path / "install"))
    assert list(toolchain.compile(SINE, lang="hip", target="gfx1010").kernels) == ["_Z1kPf"]


def test_a_wrong_folder_is_named(offline, tmp_path, monkeypatch):
    monkeypatch.setenv("WAVETANK_DEVICE_LIBS", str(tmp_path / "nothing"))
    with pytest.raises(CompileError, match=r"nothing, which has no ocml\.bc"):
        libs.find("It", opencl=False)


@pytest.mark.parametrize("writable", [True, False])
def test_a_supplied_package_is_unpacked_once_by_several_at_a_time(package, tmp_path, monkeypatch, writable):
    (tmp_path / libs.BITCODE.file).write_bytes(package)
    monkeypatch.setenv("WAVETANK_DEVICE_LIBS", str(tmp_path))
    if not writable:
        (tmp_path / "cache").touch()
        monkeypatch.setattr(libs.cached_folders, "_fallback", lambda: tmp_path)
    with ThreadPoolExecutor() as pool:
        (found,) = set(pool.map(lambda _: libs.find("It", opencl=False), range(4)))
    assert (found.bitcode / "ocml.bc").read_bytes() == b"bitcode"


def test_a_download_with_the_wrong_hash_is_not_kept(package, tmp_path, monkeypatch):
    monkeypatch.setattr(libs, "_download", lambda _: package + b"!")
    with pytest.raises(CompileError, match="wrong SHA-256"):
        libs.find("It", opencl=False)
    assert not list((tmp_path / "cache" / "device-libs").iterdir())
