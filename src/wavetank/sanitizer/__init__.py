"""Shadow state and findings.

A `checked_run` takes the interpreter's scheduler and handlers, and puts `shadow.loop` around each
instruction. Native code counts what goes wrong in a `shadow.log`, and `findings.explain` turns that into
`Finding`s. Hazards need no shadow state: `hazards` finds them in the code that ran.
"""
