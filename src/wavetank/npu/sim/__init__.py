"""What each NPU instruction computes, and when."""
