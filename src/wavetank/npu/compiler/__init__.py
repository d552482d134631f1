"""Linear layers as NPU instructions."""
