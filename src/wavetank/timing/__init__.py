"""The cycle-level model. docs/timing-model.md says what it models.

- Set-up: `simulation` builds a `machine` from the `hardware`, a `placement` of workgroups and a `cost_table`.
- Issue: `core` is the main loop, over a `calendar`, with `dispatch`, `fetch`, `registers` and `waits`.
- Memory: `accesses` routes to `lds`, `vector` and `texture`, and `hierarchy` on through `cache` and `dram`.
- Results: `trace` and `usage` fill the `outcome`, whose totals are the `counters`.
- Estimates: `sampling`, with `slices` and `undo`. What-if runs: `changes`, `idealised` and `survey`.
- Between launches: `queues` and `clients`. Colour compression: `dcc` and `surfaces`.
"""
