"""The shadow state, and the native checks that keep it."""
