"""How much of a loop a wave's fetch window can hold."""

from wavetank import chips

LEAST_AHEAD = 1  # The fewest lines that s_inst_prefetch can ask to have fetched ahead of the PC.


def most_bytes(chip: chips.Chip) -> int:
    """Of a loop that is never fetched again."""
    # A chip that can hang on s_inst_prefetch must keep its usual distance.
    ahead = chip.fetch_ahead if chip.has("inst_fwd_prefetch_bug") else LEAST_AHEAD
    return (chip.fetch_lines - ahead) * chip.icache_line
