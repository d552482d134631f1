"""From the log of the native checks to what a user reads."""
