"""Keeps Triton's autotuner from giving one chip the choice that it made for another.

Triton remembers a choice by the kernel's arguments alone, and on disk also by the target.
"""

import functools
from typing import Any

import triton
from triton.runtime import Autotuner

from wavetank import timing
from wavetank.runtime import Device
from wavetank.session.python import attached
from wavetank.support import cache


@functools.cache
def separate_chips() -> None:
    run, check_disk_cache = Autotuner.run, Autotuner.check_disk_cache

    @functools.wraps(run)
    def run_with_own_choices(self: Any, *arguments: object, **options: object) -> object:
        choices = vars(self).setdefault("wavetank_choices", {None: self.cache})
        self.cache = choices.setdefault(_timer(), {})
        return run(self, *arguments, **options)

    def check_own_disk_cache(self: Any, key: tuple[object, ...], *arguments: object) -> object:
        if (timer := _timer()) is None:
            return check_disk_cache(self, key, *arguments)
        chip, guesses = timer
        whole = (*key, cache.key(repr(chip.as_dict()), str(guesses), cache.code_key(timing.__file__)))
        found = check_disk_cache(self, whole, *arguments)
        if found:
            self.cache[key] = self.cache.pop(whole)
        return found

    Autotuner.run, Autotuner.check_disk_cache = run_with_own_choices, check_own_disk_cache


def _timer() -> Any:
    """What a trial's time depends on: the chip, and whether it is a guess. None stands for a real GPU."""
    device = getattr(triton.runtime.driver.active, "device", None)
    return (device.chip, attached.session().mode == "check") if isinstance(device, Device) else None
