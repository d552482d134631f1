"""Memory, one resumable dispatch, the interpreter, the JIT and host threads.

A `dispatch.execution.Execution` holds all that one launch needs, and a `dispatch.resumable.Resumable` drives
it. `runner.Run` does so for results alone. Another kind, such as the timing model's, does the same three
things in its own order:

- `dispatch.waves.start_group` fills a slot with a workgroup;
- `interpreter.step` executes one instruction of a wave, and leaves a `Status` in it;
- its native loop returns now and then, and whenever a wave's status is UNTRANSLATED or above.
"""
