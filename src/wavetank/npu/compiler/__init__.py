"""Linear layers as NPU instructions: one at a time, or all those of a PyTorch model."""
