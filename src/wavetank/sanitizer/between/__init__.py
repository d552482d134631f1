"""Races between commands: kernels, copies, and what the host itself touches.

`clocks` say which `commands` are ordered. A `kernel` or a copy gives the `runs` of bytes that it touched, the
`detector` compares them with each buffer's `history`, and `wording` makes findings of its races.
"""
