"""The host's side of hostcall, through which binaries from AMD's own hipcc print, assert and allocate.

A wave takes a packet from the free stack, fills in eight words for each lane, pushes it on the ready stack,
and sleeps until the host has answered.
"""

import numpy as np

from wavetank.engine.memory.allocation import Allocation
from wavetank.engine.services.formatting import render
from wavetank.engine.services.heap import HeapCalls
from wavetank.engine.services.printf import Output, Words
from wavetank.support.errors import KernelFault

_PACKETS = 4096
# The buffer starts with six words: headers, payloads, doorbell, free stack, ready stack and index mask.
_READY_STACK = 4
_WANTS_EVERY_BLOCK = 6  # A word of our own, which wavetank/heap.h reads.
_DOORBELL = 64
_HEADER = np.dtype([("next", "<u8"), ("lanes", "<u8"), ("service", "<u4"), ("control", "<u4")])
_HEADERS = 256
_PAYLOADS = _HEADERS + _PACKETS * _HEADER.itemsize
_PRINTF, _DEVICE_MEMORY = 2, 3
_OWN_HEAP = 0x5754  # As _DEVICE_MEMORY, for wavetank/heap.h.
_REFUSED = 1
_BEGINS, _ENDS = 1, 2


class Hostcalls:
    SIZE = _PAYLOADS + _PACKETS * 64 * 8 * 8

    def __init__(self, buffer: Allocation, heap: HeapCalls, silent: bool = False) -> None:
        self._heap = heap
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
        self._words[_WANTS_EVERY_BLOCK] = heap.is_checked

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
        service, lanes = int(header["service"]), int(header["lanes"])
        if service not in (_PRINTF, _DEVICE_MEMORY, _OWN_HEAP):
            raise KernelFault(
                f"it asked for hostcall service {service}; only printf and the device heap are simulated"
            )
        for words in (self._payloads[packet, lane] for lane in range(64) if lanes >> lane & 1):
            if service == _PRINTF:
                self._receive(words)
            else:
                self._serve_heap(words, for_library=service == _DEVICE_MEMORY)
        header["control"] &= ~np.uint32(1)

    def _serve_heap(self, words: np.ndarray, for_library: bool) -> None:
        """Our own `free` traps when it is refused, so that the fault has its work-item and line."""
        try:
            words[0] = self._heap.answer(int(words[0]), int(words[1]), for_library)
        except KernelFault as fault:
            if for_library:
                raise
            words[0], self._output.last_words = _REFUSED, str(fault)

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
