"""Profiles a forward pass of SmolLM2-135M over 128 tokens, on a warm cache, beside `run` of the same.

Usage: python benchmarks/pytorch.py [--device mi300x]
"""

import argparse
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from wavetank.record import storage
from wavetank.report import model

FORWARD = [Path(__file__).parents[1] / "conformance" / "torch" / "forward.py", "HuggingFaceTB/SmolLM2-135M"]
MOST_SECONDS, MOST_GB, MOST_ON_HOST = 60, 4, 0.01


def resident(pid):
    """The bytes of a process and its descendants. Pages that they share count for each."""
    try:
        children = [
            word
            for task in Path(f"/proc/{pid}/task").iterdir()
            for word in (task / "children").read_text().split()
        ]
        return int(Path(f"/proc/{pid}/statm").read_text().split()[1]) * 4096 + sum(map(resident, children))
    except OSError:  # It has just ended.
        return 0


def measure(*arguments):
    """Wall seconds, and the most gigabytes."""
    start, peak = time.perf_counter(), 0
    with subprocess.Popen(
        [sys.executable, "-m", "wavetank", *arguments], stdout=subprocess.DEVNULL
    ) as process:
        while process.poll() is None:
            peak = max(peak, resident(process.pid))
            time.sleep(0.1)
    if process.returncode:
        sys.exit(f"wavetank {arguments[0]} failed")
    return time.perf_counter() - start, peak / 1e9


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--device", default="mi300x")
    device = ["--device", parser.parse_args().device]
    with tempfile.TemporaryDirectory() as folder:
        saved = Path(folder, "model.json")
        measure("profile", *device, *FORWARD, "128", "1")
        seconds, gigabytes = measure("profile", *device, "--json", saved, *FORWARD, "128", "30")
        on_host, _ = measure("run", *device, *FORWARD, "128", "30")
        share = model.host_share(storage.load(saved).operators)
    print(f"profile: {seconds:.0f} s, or {seconds / on_host:.1f} times as long as run, in {gigabytes:.1f} GB")
    print(f"{1 - share:.2%} of the arithmetic is in kernels")
    met = seconds < MOST_SECONDS and gigabytes < MOST_GB and share <= MOST_ON_HOST
    sys.exit(0 if met else "missed")


if __name__ == "__main__":
    main()
