"""Runs many variants of a kernel or a program, and keeps a row for each.

`space` lists the points, and `jobs` says what runs at one; `functions` and `module_settings` pack a Python
function for that. `running` hands them to `workers`, here or on a Dask `cluster`, and notes each outcome in
the `journal`, with the `dependencies` that `tracing` saw. `resuming` tells which of those rows still hold.
They make a `table`, which `results` and `plot` show, and `destinations` says where.
"""
