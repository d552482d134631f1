"""The second tier, which compiles hot stretches of a kernel."""
