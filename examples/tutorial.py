"""The steps of docs/tutorial.md: each one's time and advice. Usage: python tutorial.py [DEVICE [SIZE]]"""

import sys
from pathlib import Path

import numpy as np

import wavetank as wt

gpu = wt.Device(sys.argv[1] if len(sys.argv) > 1 else "rx5700xt")
n = int(sys.argv[2]) if len(sys.argv) > 2 else 640
source = Path(__file__).with_suffix(".hip")
a, b = map(np.copy, np.random.default_rng(0).random((2, n, n), dtype=np.float32))

for name, tile, wave in (("step0", 16, None), ("step1", 16, None), ("step2", 64, None), ("step2", 64, 64)):
    module = gpu.compile(source, wave=wave)
    c = np.zeros((n, n), np.float32)
    profile = module[name][(n // tile, n // tile), (16, 16)].profile(a, b, c, n, sample=True)
    np.testing.assert_allclose(c, a @ b, rtol=1e-4)

    print(f"{name}{' as wave64' if wave else ''} matches NumPy, in {profile.cycles:,} cycles")
    for advice in profile.advice:
        print(f"  {advice.rule}, line {advice.line}, saves {advice.cycles_saved:,}: {advice.change}")
