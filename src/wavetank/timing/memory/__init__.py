"""The caches, the fabric and DRAM."""
