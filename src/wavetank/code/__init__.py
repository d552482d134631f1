"""The control-flow graph of machine code, and the static analyses on it."""
