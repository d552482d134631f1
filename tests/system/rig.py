"""A system that is driven as a runtime would drive a card, with none of the Python API."""

import functools
import struct

import numpy as np

from wavetank import chips, toolchain
from wavetank.record.events import KernelEvent
from wavetank.system.options import Mode, Options
from wavetank.system.system import System

MODES = [Mode.RUN, Mode.CHECK, Mode.PROFILE]
SOURCE = """
#define LOAD(p) __hip_atomic_load(p, __ATOMIC_ACQUIRE, __HIP_MEMORY_SCOPE_SYSTEM)
#define STORE(p, value) __hip_atomic_store(p, value, __ATOMIC_RELEASE, __HIP_MEMORY_SCOPE_SYSTEM)
#define ID (blockIdx.x * blockDim.x + threadIdx.x)
extern "C" {
__global__ void squares(long* out) { out[ID] = long(ID) * ID; }
__global__ void twice(long* out, const long* in) { out[ID] = 2 * in[ID]; }
__global__ void take_turns(long* turn, long* log, long player, long rounds) {
    for (long mine = player; mine < 2 * rounds; mine += 2) {
        while (LOAD(turn) != mine) {}
        *log = *log * 10 + player + 1;
        STORE(turn, mine + 1);
    }
}
__global__ void compute(float* out, long steps) {
    float a = ID, b = a + 1, c = a + 2, d = a + 3, e = a + 4, f = a + 5, g = a + 6, h = a + 7;
    for (int i = 0; i < int(steps); ++i)
        _Pragma("unroll") for (int j = 0; j < 8; ++j)
            a *= a, b *= b, c *= c, d *= d, e *= e, f *= f, g *= g, h *= h;
    out[ID] = a + b + c + d + e + f + g + h;
}
__global__ void chase(const long* next, long* out, long steps) {
    long at = threadIdx.x;
    for (long i = 0; i < steps; ++i) at = next[at];
    *out = at;
}
}
"""


@functools.cache
def code_for(target):
    return toolchain.linked(toolchain.compile(SOURCE, target=target, lang="hip"))


class Rig:
    def __init__(self, mode, chip="rx5700xt", gpus=1, **overrides):
        self.system = system = System(chips.load(chip, **overrides))
        self.chip, self.events, self.code = system.chip, [], code_for(system.chip.target)
        system.processor.options = Options(mode)
        system.listeners.append(self.events.append)
        self.images = [system.add_gpu().loader.load(self.code) for _ in range(gpus)]

    @property
    def kernels(self):
        return [event for event in self.events if isinstance(event, KernelEvent)]

    def queue(self, gpu=0):
        return self.system.queue(self.system.gpus[gpu], f"queue of GPU {gpu}")

    def array(self, data, gpu=0):
        """Its `data` is the host's way to it."""
        return self.system.memory.map("an array", np.array(data), True, gpu=gpu)

    def packet(self, gpu, kernel, groups, size, *arguments, lds=0, signal=0):
        """hsa_kernel_dispatch_packet_t, field by field as hsa.h has it."""
        info = self.code.kernels[kernel]
        words = [getattr(each, "address", each) for each in arguments]
        segment = struct.pack(f"<{len(words)}q", *words).ljust(info.kernarg_size, b"\0")
        kernarg = self.array(np.frombuffer(segment, np.uint8), gpu)
        header = 2 | 1 << 8 | 2 << 9 | 2 << 11
        shape = struct.pack("<2H4H3I", header, 1, size, 1, 1, 0, groups * size, 1, 1)
        kernel_object = self.images[gpu].address + info.descriptor.address
        return shape + struct.pack("<2I4Q", 0, lds, kernel_object, kernarg.address, 0, signal)

    def write(self, queue, packet):
        start = queue.write_index % queue.size * 64
        queue.ring[start : start + 64] = packet
        queue.write_index += 1
        queue.ring_doorbell()

    def launch(self, queue, kernel, groups, size, *arguments, lds=0):
        signal = self.system.signals.create(1)
        self.write(
            queue,
            self.packet(queue.gpu.number, kernel, groups, size, *arguments, lds=lds, signal=signal.handle),
        )
        return signal

    def wait(self, *signals):
        for signal in signals:
            self.system.wait(signal)


def barrier(kind, *signals, completion=0):
    """hsa_barrier_and_packet_t is type 3, and hsa_barrier_or_packet_t type 5."""
    handles = [each.handle for each in signals] + [0] * (5 - len(signals))
    return struct.pack("<2HI5Q2Q", kind, 0, 0, *handles, 0, completion)
