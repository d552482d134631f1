"""The Python processes of a wrapped program, which run the simulator inside themselves.

`startup/sitecustomize.py` runs first in each, and waits for an import that could lead to a launch. The
process then gets its `attached` session, which reports to the wrapper through the `spool`. `scripts` stands
between the program and its own devices, and `npu_runs` follows its NPUs.
"""
