"""The commands, a module each, with the parts that only they use."""
