"""Each language's own words for a finding, and its own fixes. `wording` speaks HIP, which needs no table."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from enum import Enum, auto

from wavetank.engine.program import Program
from wavetank.sanitizer.findings.finding import Finding, Site
from wavetank.sanitizer.shadow.log import Problem

LDS, SCRATCH = "LDS", "scratch"  # As `Finding.buffer` has them.
_PROLOGUE = 256  # One of a kernel's first so many instructions has a line, if any has.


class Case(Enum):
    """The overruns that `overruns` tells apart."""

    CLAMPED = auto()
    BELOW_BASE = auto()  # The address is a good one, but a descriptor cannot reach it.
    PAST_VIEW = auto()
    IN_GAP = auto()


# A fix is that of the first of these that a language has: the problem in that memory, anything in that
# memory, the problem, and the finding's kind.
Key = tuple[Problem, str] | Problem | Case | str


@dataclass(frozen=True)
class Terms:
    suffixes: tuple[str, ...] = ()  # Of its source files.
    nouns: Mapping[str, str] = field(default_factory=dict)  # They are replaced everywhere, in the plural too.
    phrases: Mapping[str, str] = field(default_factory=dict)  # They are replaced in fixes.
    lds_phrases: Mapping[str, str] = field(default_factory=dict)  # And these first, where LDS is concerned.
    fixes: Mapping[Key, str] = field(default_factory=dict)

    def with_fix(self, finding: Finding, problem: Problem | None) -> Finding:
        memory = finding.buffer if finding.buffer in (LDS, SCRATCH) else ""
        keys: list[Key] = [finding.kind]
        if problem is not None:
            keys = [(problem, memory), memory, problem, finding.kind]
        fix = next((self.fixes[key] for key in keys if key in self.fixes), finding.fix)
        phrases = [*(self.lds_phrases.items() if memory == LDS else ()), *self.phrases.items()]
        for old, new in phrases:
            fix = fix.replace(old, new)
        return replace(finding, fix=fix)

    def with_nouns(self, finding: Finding) -> Finding:
        if not self.nouns:
            return finding
        # A fault's message may end in the kernel's own words.
        own, colon, quoted = finding.message.partition("it trapped:")
        message, fix = self._say(own) + colon + quoted, self._say(finding.fix)
        return replace(finding, message=message, fix=fix, sites=tuple(map(self._site, finding.sites)))

    def _site(self, site: Site) -> Site:
        return replace(site, role=self._say(site.role), actor=self._say(site.who) or None)

    def _say(self, text: str) -> str:
        """Names in quotes, and words that are part of a file's name, stay as they are."""
        pattern = rf"(?<!\w)'\w+'|\b({'|'.join(self.nouns)})(s?)\b(?!\.\w)"
        return re.sub(pattern, lambda match: self.nouns[match[1]] + match[2] if match[1] else match[0], text)


_OPENCL_FENCE = "atomic_work_item_fence(CLK_GLOBAL_MEM_FENCE, memory_order_acq_rel, memory_scope_device)"
_OPENCL = Terms(
    suffixes=(".cl",),
    phrases={
        "__syncthreads() and barrier(CLK_GLOBAL_MEM_FENCE) do": "barrier(CLK_GLOBAL_MEM_FENCE) does",
        "__syncthreads()": "barrier(CLK_GLOBAL_MEM_FENCE)",
        "__threadfence_block()": "mem_fence(CLK_GLOBAL_MEM_FENCE)",
        "__threadfence()": _OPENCL_FENCE,
        "agent scope": "memory_scope_device",
        "atomicAdd": "atomic_add",
        "warpSize": "get_sub_group_size()",
        ": hipDeviceSetLimit(hipLimitStackSize, ...) on a GPU, and stack_bytes here": " with stack_bytes",
        "Give the launch its dynamic LDS: [grid, block, lds_bytes], or --lds.": (
            "Give the __local argument its size: wt.Local(nbytes)."
        ),
    },
    lds_phrases={
        "__syncthreads()": "barrier(CLK_LOCAL_MEM_FENCE)",
        "__threadfence_block()": "mem_fence(CLK_LOCAL_MEM_FENCE)",
    },
)

_COMPILER = (
    " So the fault is the compiler's, unless it lies in tl.inline_asm_elementwise. Try another num_warps, "
    "num_stages, block size or release of Triton, and report it there."
)
_MASK = (
    "Give the access a mask= that keeps each offset from 0 to the tensor's end, and a load its other= too. "
    "A descriptor or a block pointer needs the tensor's own shape, and the latter boundary_check=."
)
_ALIGN = "Align the pointer to its element's size, also where it is cast with .to(tl.pointer_type(...))."
_START = (
    "Make the tensor with torch.zeros if the kernel adds to it or reads it first. Otherwise write all of it "
    "beforehand, or leave out the unwritten part with mask= and other=."
)
_PUBLISH = (
    'set a flag with tl.atomic_xchg(..., sem="release", scope="gpu") after a tl.debug_barrier(), and read it '
    'with an atomic that has sem="acquire"'
)
_BETWEEN_PROGRAMS = (
    "Accumulate with tl.atomic_add, or give each program its own elements and combine them in a second "
    f"launch. To hand data to another program, {_PUBLISH}."
)
# Triton 3.8 lets one thread acquire for all, which leaves the other CU of a WGP its old cache lines.
_HAND_OVER = f"After the write, {_PUBLISH} and the same scope. Then put tl.debug_barrier() before the read."
_UNDEFINED = (Problem.UNDEFINED_OUTPUT, Problem.UNDEFINED_ADDRESS, Problem.UNDEFINED_BRANCH)
_TRITON_FIXES: dict[Key, str] = {
    SCRATCH: "A Triton kernel has scratch only for registers that are spilled." + _COMPILER,
    "out-of-bounds": _MASK,
    "uninitialized": _START,
    "missing-wait": "A Triton kernel has no waits of its own." + _COMPILER,
    "hazard": "A Triton kernel does not choose its instructions." + _COMPILER,
    "wave-size": "A Triton kernel does not name lanes." + _COMPILER,
    "barrier-divergence": "All threads of a program take the same path through its source." + _COMPILER,
    "stale-cache": _HAND_OVER,
    "race": _BETWEEN_PROGRAMS,
    Problem.STACK: "Keep less alive in noinline=True functions, or let them be inlined.",
    Problem.RACE: (
        "Each warp of a program has its own part of a block, and they do not wait for each other. Put "
        "tl.debug_barrier() between the two, or write to another tensor than the one that is read."
    ),
    Problem.LOST_UPDATE: (
        "Several elements of the block have one address. Use tl.atomic_add, or combine them first with "
        "tl.sum or tl.histogram."
    ),
    Problem.OVERTAKING: "Put tl.debug_barrier() between the tl.store and the tl.load.",
    Problem.RACE_OF_LANES: (
        "Give each element of the block its own address, leave out all but one with mask=, or combine them "
        "with tl.atomic_add or tl.sum."
    ),
    Problem.RACE_IN_FLIGHT: (
        "Within a program, put tl.debug_barrier() between the two. Between programs, put it before the "
        'atomic that sets the flag, and give that sem="release" and scope="gpu".'
    ),
    Problem.STALE_IN_GROUP: (
        'Put tl.debug_barrier() between the two, and give the tl.load cache_modifier=".cv" if one is there.'
    ),
    Problem.STALE_SCALAR: (
        "Give the tl.load volatile=True, or read the value with an atomic, to get past the scalar cache."
    ),
    Problem.STALE_POLL: 'Poll with an atomic, such as tl.atomic_add(flag, 0, sem="acquire", scope="gpu").',
    Problem.STALE_ORDER: "A Triton kernel does not choose which caches are invalidated." + _COMPILER,
    Problem.LOW_BITS: _ALIGN,
    Problem.DROPPED_ATOMIC: 'Keep the tensor in device memory (device="cuda"), and not in pinned memory.',
    Case.CLAMPED: _MASK,
    Case.BELOW_BASE: (
        "The source is right, and the compiler should not have used a buffer instruction. Pass a pointer to "
        "the lowest element that is reached, or set AMDGCN_USE_BUFFER_OPS=0."
    ),
    Case.PAST_VIEW: _MASK + " If the kernel is meant to go further, pass the whole tensor.",
    Case.IN_GAP: (
        "Compute the offsets from the tensor's .stride(), and end each row with mask=; or pass .contiguous()."
    ),
}
_TRITON = Terms(
    suffixes=(".py",),
    nouns={"workgroup": "program", "work-item": "thread", "wave": "warp", "LDS": "shared memory"},
    phrases={
        "Have a wave that can run write what the loop waits for, and not one behind a barrier.": (
            "Have a program that can run set what the loop waits for, with an atomic such as tl.atomic_xchg."
        ),
        "Remove the cause of the fault.": "If a tl.device_assert failed, mend what it tests.",
    },
    fixes=_TRITON_FIXES
    | {LDS: "Triton's compiler lays out shared memory and places its barriers." + _COMPILER},
)
# Gluon is Triton with shared memory in the author's hands.
_GLUON = replace(
    _TRITON,
    suffixes=(),
    fixes=_TRITON_FIXES
    | {(each, LDS): "Store to the shared memory before it is loaded." for each in _UNDEFINED}
    | {
        LDS: "Put gl.barrier() between the two, after waiting for any asynchronous copy.",
        (Problem.RACE_OF_LANES, LDS): "Give each element its own index, or use an atomic scatter.",
        (Problem.BAD_ACCESS, LDS): "Keep each index and slice within gl.allocate_shared_memory's shape.",
    },
)

LANGUAGES = {"hip": Terms(), "opencl": _OPENCL, "triton": _TRITON, "gluon": _GLUON}


def of(program: Program, language: str | None) -> Terms:
    """Unless the launch names a language, the kernel's file tells. Its metadata says OpenCL for HIP too."""
    if language is not None:
        return LANGUAGES[language]
    source = next(filter(None, map(program.code.line, program.addresses[:_PROLOGUE])), None)
    name = source.file if source else ""
    return next((each for each in LANGUAGES.values() if name.endswith(each.suffixes)), LANGUAGES["hip"])
