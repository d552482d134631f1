"""One wrapped program: its mode, its processes and its report."""
