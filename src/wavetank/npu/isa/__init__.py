"""The NPU's instruction words and data formats."""
