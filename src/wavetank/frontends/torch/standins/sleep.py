"""`torch.cuda._sleep`, with which tests hold up a stream."""

import struct

import torch

from wavetank.frontends.torch.standins import launching

_SOURCE = """struct Arguments { long cycles; };
DEVICE void run(const Arguments& a) {
  for (long left = a.cycles; left > 0; left -= 64 * 127) __builtin_amdgcn_s_sleep(127);
}"""


def sleep(cycles: int) -> None:
    torch.cuda._lazy_init()
    launching.launch([], _SOURCE, (1,), 1, struct.pack("<q", cycles))
