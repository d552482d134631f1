"""PyTorch's `torch.cuda` on a simulated device."""
