"""Records what the processes of a sweep's point read, as they read it.

Each of them appends to one log. `startup/sitecustomize.py` reports for Python, `calls.c` for the C library
and `loader.c` for the dynamic linker. `hooks` builds and installs the three, and `log` reads what they wrote.
`activity` and `histories` turn that into a point's dependencies, and `trace` keeps a worker's account.
"""
