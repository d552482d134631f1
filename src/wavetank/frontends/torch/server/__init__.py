"""The simulator's side of PyTorch's device: calls that it adds to the HIP runtime. None imports PyTorch."""
