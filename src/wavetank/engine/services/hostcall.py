"""The host's side of hostcall, through which binaries from AMD's own hipcc print and assert.

A wave takes a packet from the free stack, fills in eight words for each lane, pushes it on the ready stack,
and sleeps until the host has answered.
"""

import numpy as np

from wavetank.engine.memory.address_space import Allocation
from wavetank.engine.services.formatting import render
from wavetank.engine.services.printf import Output, Words
from wavetank.support.errors import KernelFault

_PACKETS = 4096
# The buffer starts with six words: headers, payloads, doorbell, free stack, ready stack and index mask.
_READY_STACK = 4
_DOORBELL = 64
_HEADER = np.dtype([("next", "<u8"), ("lanes", "<u8"), ("service", "<u4"), ("control", "<u4")])
_HEADERS = 256
_PAYLOADS = _HEADERS + _PACKETS * _HEADER.itemsize
_PRINTF = 2
_BEGINS, _ENDS = 1, 2


class Hostcalls:
    SIZE = _PAYLOADS + _PACKETS * 64 * 8 * 8

    def __init__(self, buffer: Allocation, silent: bool = False) -> None:
        self._words = buffer.data[:_HEADERS].view("<u8")
        self._headers = buffer.data[_HEADERS:_PAYLOADS].view(_HEADER)
        self._payloads = buffer.data[_PAYLOADS:].view("<u8").reshape(_PACKETS, 64, 8)
        self._messages: dict[int, bytes] = {}
        self._started = 0
        self._output = Output(silent)
        # Zero ends a stack, so packet 0 stays unused.
        self._headers["next"][2:] = range(1, _PACKETS - 1)
        pointers = (buffer.address + offset for offset in (_HEADERS, _PAYLOADS, _DOORBELL))
        self._words[:6] = *pointers, _PACKETS - 1, 0, _PACKETS - 1

    def poll(self) -> None:
        packets: list[int] = []
        link, self._words[_READY_STACK] = int(self._words[_READY_STACK]), 0
        while link and len(packets) < _PACKETS:
            packets.append(link % _PACKETS)
            link = int(self._headers["next"][packets[-1]])
        for packet in reversed(packets):
            self._answer(packet)

    def finish(self) -> str:
        return self._output.last_words

    def _answer(self, packet: int) -> None:
        header = self._headers[packet]
        if header["service"] != _PRINTF:
            raise KernelFault(
                f"the kernel asked for hostcall service {header['service']}; only printf is simulated"
            )
        for lane in range(64):
            if int(header["lanes"]) >> lane & 1:
                self._receive(self._payloads[packet, lane])
        header["control"] &= ~np.uint32(1)

    def _receive(self, words: np.ndarray) -> None:
        """The first word has flags, the number of words that follow, and the message's number."""
        first = int(words[0])
        number = first >> 8
        if first & _BEGINS:
            number = self._started = self._started + 1
        message = self._messages.pop(number, b"") + words[1 : 1 + (first >> 5 & 7)].tobytes()
        if first & _ENDS:
            arguments = Words(message[8:])
            text = render(arguments.string(), arguments.take)
            self._output.write(text, to_stderr=message[:1] == b"\1")
            words[0] = len(text)
        else:
            self._messages[number] = message
            words[0] = number << 8 | first & 0xFF & ~_BEGINS
