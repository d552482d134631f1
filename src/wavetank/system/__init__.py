"""The device that outlives a launch: an address space, GPUs, queues, signals and one clock.

A front end writes `packets` into a `queue`. The `processor` serves the queues, and turns each packet into a
job: `dispatching` for a kernel, and `copying` for a copy. What comes of them goes to the listeners as events.
Under `check`, `ordering` keeps happens-before over all of them, to find races between launches.
"""
