"""The compute units: waves, issue, registers, LDS and the vector memory pipeline."""
