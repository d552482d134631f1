"""python -m conformance.fuzzing CASE FIRST COUNT: tries those seeds, and prints each that fails."""

import faulthandler
import os
import random
import resource
import signal
import sys
import tempfile
import traceback
import warnings
from collections import Counter
from pathlib import Path

import wavetank as wt
from conformance.fuzzing import parsers, streams
from wavetank.support import cache

CASES = {case.__name__: case for case in (*parsers.CASES, *streams.CASES)}
CPU_SECONDS = 90  # For one seed. The first may have to build the timing model.
MEMORY_MIB = 1000  # What one seed may add to the peak.


def attempt(case, seed):
    """How it ended: accepted, refused, or with the text of a failure."""
    os.write(2, f"\rseed {seed} ".encode())  # So that a crash or a hang shows where it was.
    signal.setitimer(signal.ITIMER_PROF, CPU_SECONDS)
    try:
        case(random.Random(f"{case.__name__} {seed}"))
    except wt.Error:
        return "refused"
    except Exception as error:
        return "".join(traceback.format_exception(error, limit=-3))[-3000:]
    return "accepted"


def peak_mib():
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss >> 10


def main(name, first, count):
    faulthandler.enable()
    faulthandler.register(signal.SIGPROF, chain=True)
    warnings.simplefilter("error")
    write = cache.write  # Each damaged object would leave its debug information behind.
    cache.write = lambda section, *rest: None if section == "debug" else write(section, *rest)
    outcomes = Counter()
    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)
        for seed in range(int(first), int(first) + int(count)):
            before, outcome = peak_mib(), attempt(CASES[name], seed)
            if peak_mib() > before + MEMORY_MIB:
                outcome = f"it took {peak_mib():,} MiB"
            if outcome not in ("accepted", "refused"):
                outcome, text = "failed", outcome
                print(f"\n{name} {seed} failed:\n{text}", flush=True)
            outcomes[outcome] += 1
        os.chdir(Path(folder).parent)
    print(f"\n{name}: {dict(outcomes)}")
    return int("failed" in outcomes)


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
