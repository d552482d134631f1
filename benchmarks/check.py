"""Times `check` beside the interpreter and beside `oclgrind --data-races`, and measures its shadow memory.

Usage: python benchmarks/check.py [--devices rx5700xt,mi300x] [--size 512] [--oclgrind-size 128]
       python benchmarks/check.py --beside OTHER_CHECKOUT
"""

import argparse
import os
import resource
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
from speed import SOURCE, Problem, best_times

import wavetank as wt

SLOWDOWN_TARGET, OCLGRIND_TARGET, OTHER_TARGET = 15, 20, 1.2
TURNS = 5


def times(device, size):
    """The CPU seconds of the interpreter and of `check` on `tiled`."""
    os.environ["WAVETANK_JIT"] = "0"
    problem = Problem("tiled", size)
    launch = wt.Device(device, threads=1).compile(SOURCE)["tiled"].ndrange(problem.items, problem.block)
    arguments = problem.left, problem.right, np.zeros_like(problem.expected), size
    assert launch.check(*arguments) == []
    problem.verify(arguments[2])
    return best_times(lambda: launch(*arguments), lambda: launch.check(*arguments))


def beside(checkout, device, size):
    """The best CPU seconds of `check` here and in another checkout. They take turns, in a process each."""

    def seconds(root):
        here = Path(__file__).resolve().parent
        environment = os.environ | {"PYTHONPATH": os.pathsep.join([str(root / "src"), str(here)])}
        command = [sys.executable, "-c", f"import check; print(check.times({device!r}, {size})[1])"]
        return float(subprocess.run(command, env=environment, check=True, stdout=subprocess.PIPE).stdout)

    roots = Path(__file__).resolve().parents[1], checkout
    return np.min([[seconds(root) for root in roots] for _ in range(TURNS)], axis=0)


def oclgrind(size):
    """Its CPU seconds on one thread, less those of a launch of one workgroup, which are start-up."""
    if not shutil.which("oclgrind-kernel"):
        sys.exit("this benchmark needs Debian's oclgrind")

    def seconds(size):
        arrays = "".join(f"<size={4 * size * size} float fill={fill}>\n" for fill in (1, 2, 0))
        with tempfile.TemporaryDirectory() as folder:
            shutil.copy(SOURCE, folder)
            launch = f"{SOURCE.name}\ntiled\n{size} {size} 1\n16 16 1\n{arrays}<size=4 int>\n{size}\n"
            Path(folder, "tiled.sim").write_text(launch)
            before = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
            command = ["oclgrind-kernel", "--data-races", "--num-threads", "1", "tiled.sim"]
            assert not subprocess.run(command, cwd=folder, check=True, capture_output=True).stderr
            return sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - before

    return seconds(size) - seconds(16)


def shadow_bytes(mapped, touched):
    """How much more is resident at the end of a checked `vadd` over the start of three larger arrays."""

    def resident():
        return int(Path("/proc/self/statm").read_text().split()[1]) * os.sysconf("SC_PAGE_SIZE")

    arrays = np.zeros((3, mapped), np.float32)
    arrays[:, :touched] = 1
    launch = wt.Device().compile(SOURCE)["vadd"][touched // 256, 256]
    launch.check(*arrays, 1)
    before = resident()
    with launch.debug(*arrays, touched) as debugger:  # It keeps the shadow until it is closed.
        debugger.resume()
        return resident() - before


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--devices", default="rx5700xt")
    parser.add_argument("--size", type=int, default=512)
    parser.add_argument("--oclgrind-size", type=int, default=128)
    parser.add_argument("--beside", type=Path)
    options = parser.parse_args()
    if options.beside:
        if not (options.beside / "src" / "wavetank").is_dir():
            sys.exit(f"{options.beside} is no checkout of wavetank")
        for device in options.devices.split(","):
            own, other = beside(options.beside, device, options.size)
            print(
                f"{device}, tiled {options.size}: check {1e3 * own:.1f} ms, there {1e3 * other:.1f} ms, "
                f"{own / other:.2f} times as long (target: at most {OTHER_TARGET})"
            )
        return
    theirs = oclgrind(options.oclgrind_size)
    for device in options.devices.split(","):
        run, check = times(device, options.size)
        print(
            f"{device}, tiled {options.size}: run {1e3 * run:.1f} ms, check {1e3 * check:.1f} ms, "
            f"{check / run:.1f} times as long (target: at most {SLOWDOWN_TARGET})"
        )
        _, check = times(device, options.oclgrind_size)
        print(
            f"{device}, tiled {options.oclgrind_size}: oclgrind {1e3 * theirs:.0f} ms, "
            f"check {1e3 * check:.1f} ms, "
            f"{theirs / check:.0f} times as fast (target: at least {OCLGRIND_TARGET})"
        )
    for mapped, touched in ((1 << 20, 1 << 20), (1 << 26, 1 << 20), (1 << 26, 1 << 22)):
        grown = shadow_bytes(mapped, touched)
        print(
            f"vadd, {12 * touched >> 20} MiB touched of {12 * mapped >> 20}: shadow {grown / 2**20:.0f} MiB"
        )


if __name__ == "__main__":
    main()
