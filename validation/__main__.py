"""Run the benchmarks, and redraw the accuracy page."""

import argparse
import os
import re
from pathlib import Path

from validation import convolution, measurements, simulate

ROOT = Path(__file__).resolve().parent.parent


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m validation", description=__doc__)
    parser.add_argument(
        "--data", type=Path, default=ROOT.parent / "shared" / "silicon", help="the measurements"
    )
    parser.add_argument(
        "--only", metavar="REGEX", help='rows whose "split device benchmark parameter" matches'
    )
    parser.add_argument("--resume", action="store_true", help="keep the results of an earlier run")
    parser.add_argument("--jobs", type=int, default=os.cpu_count() or 1, help="rows to run at once")
    parser.add_argument("--draw", action="store_true", help="only redraw, from the results so far")
    parser.add_argument("--results", type=Path, default=ROOT / "validation" / "results.json")
    options = parser.parse_args()
    if options.jobs < 1:
        parser.error("--jobs must be at least 1")
    if not (options.data / "measurements.csv").is_file():
        parser.error(f"{options.data} has no measurements.csv; name the folder that does with --data")

    every = measurements.read(options.data) + convolution.read(options.data)
    rows = simulate.chosen(every)
    left_out = {row: reason for row in rows if (reason := measurements.exclusion(row, every))}
    rows = [row for row in rows if row not in left_out]
    if options.only:
        rows = [
            r for r in rows if re.search(options.only, f"{r.split} {r.device} {r.benchmark} {r.parameter}")
        ]
    if not options.draw:
        simulate.simulate(rows, options.results, options.resume, options.jobs)
    if not options.only:
        from validation import page  # It needs matplotlib.

        page.write(ROOT / "docs", rows, simulate.load(options.results), left_out)


if __name__ == "__main__":
    main()
