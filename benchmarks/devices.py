"""Times one kernel on each chip beside the RX 5700 XT, one thread each.

Usage: python benchmarks/devices.py [--devices mi355x,rx9070xt] [--kernel tiled] [--mode run]
"""

import argparse

from speed import SIZES, Problem, best_times, simulated

from wavetank import chips

REFERENCE = "rx5700xt"
GOAL = 1.5  # For a run of `tiled`, times the reference's time.


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--devices", default=",".join(name for name in chips.presets() if name != REFERENCE))
    parser.add_argument("--kernel", default="tiled", choices=SIZES["run"])
    parser.add_argument("--mode", default="run", choices=SIZES)
    options = parser.parse_args()
    problem = Problem(options.kernel, SIZES[options.mode][options.kernel])
    goal = GOAL if (options.kernel, options.mode) == ("tiled", "run") else ""
    reference, _ = simulated(problem, REFERENCE, options.mode)
    print(f"| Device | {REFERENCE}, ms | Its own, ms | Ratio | Goal | M wave-instructions |")
    print("|---" * 6 + "|")
    for device in options.devices.split(","):
        run, instructions = simulated(problem, device, options.mode)
        theirs, own = best_times(reference, run)
        cells = [f"{1e3 * theirs:.1f}", f"{1e3 * own:.1f}", f"{own / theirs:.2f}", goal]
        print("|", " | ".join(map(str, [device, *cells, f"{instructions / 1e6:.1f}"])), "|", flush=True)


if __name__ == "__main__":
    main()
