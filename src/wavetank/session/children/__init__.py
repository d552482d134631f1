"""Keeps hold of every process that a wrapped program starts, whatever it does to their environments.

`inheritance` puts our variables back whenever a process starts another. One that ignores them, or loses them
all the same, still carries the run's `mark`, and `import wavetank` then does the `joining`. The wrapper's end
of all this is the `family`.
"""
