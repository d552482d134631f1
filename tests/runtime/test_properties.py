"""The expected values are what AMD's HIP 7.2 reports on each chip."""

import wavetank as wt
from wavetank.runtime import properties


def test_a_separate_file_of_agprs_is_not_counted():
    found = properties.of(wt.Device("mi100").chip)
    assert (found["regsPerBlock"], found["maxAvailableVgprsPerThread"]) == (65536, 256)


def test_an_apu_uses_the_hosts_pointers():
    found = properties.of(wt.Device("radeon8060s").chip)
    assert found["integrated"] == found["canUseHostPointerForRegisteredMem"] == 1
