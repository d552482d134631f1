"""Pairs of instructions that the hardware does not keep apart."""
