"""The address space, what is mapped into it, and taking writes back."""
