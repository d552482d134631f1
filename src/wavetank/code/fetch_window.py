"""How much of a loop a wave's fetch window can hold."""

from wavetank import chips

LEAST_AHEAD = 1  # The fewest lines that s_inst_prefetch can ask to have fetched ahead of the PC.


def most_bytes(chip: chips.Chip) -> int:
    """Of a loop that is never fetched again."""
    # A chip that lacks s_inst_prefetch, or can hang on it, must keep its usual distance.
    can_choose = chip.has("inst_prefetch") and not chip.has("inst_fwd_prefetch_bug")
    ahead = LEAST_AHEAD if can_choose else chip.fetch_ahead
    return (chip.fetch_lines - ahead) * chip.icache_line
