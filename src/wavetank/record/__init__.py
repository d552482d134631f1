"""The device-neutral record of a profiled run, how it is made, and its stored form."""
