"""One launch on several host threads."""
