"""Ways in to the simulator.

- `programs` runs a command with some `settings`. Its launches reach us through `hip`, `triton` and `torch`.
- `testing` and `pytest_plugin` put a session around a block or a test.
"""
