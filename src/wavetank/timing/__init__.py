"""The cycle-level model. docs/timing-model.md says what it models.

- A `timed_run` is one kernel, with its `cost_table`. A `simulation` is the `hardware` that such runs share.
- In `cu`, `core` is the main loop. `dispatch` starts workgroups where `placement` or `sharing` puts them, and
  `accesses` routes to the pipelines, and on to the caches and DRAM in `memory`.
- Results: `trace` and `counts` fill the `outcome`, whose totals are the `counters`.
- Outside kernels: the `engines` that commands book, and their `durations`.
"""
