"""Work that takes many runs: comparisons, sweeps, tuning and portability."""
