"""A kernel: its descriptor, its metadata and the types of its arguments."""

import copy
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any

from wavetank.binary import names, shapes
from wavetank.binary.debug import DebugInfo
from wavetank.binary.descriptor import Descriptor
from wavetank.binary.elf import Elf
from wavetank.binary.metadata import Metadata
from wavetank.binary.shapes import Parameter

if TYPE_CHECKING:
    import numpy

MAX_KERNARG_BYTES = 1 << 24

_MAX_GROUP_SIZE = 1024
_POINTER_KINDS = ("global_buffer", "dynamic_shared_pointer")
_UNKNOWN = Parameter(None, "", False, False, None)


@dataclass(frozen=True)
class Argument:
    """One slot of the kernarg segment."""

    name: str | None
    offset: int
    size: int
    kind: str  # the metadata's value_kind
    pointee_align: int | None = None
    is_const: bool = False
    type_name: str = ""
    shape: shapes.Shape | None = field(default=None, repr=False)
    access: str = ""  # Of an OpenCL image: "read_only", "write_only" or "read_write".

    @property
    def hidden(self) -> bool:
        return self.kind.startswith("hidden_")

    @cached_property
    def dtype(self) -> "numpy.dtype[Any] | None":
        """The type of a by-value argument or of a pointer's element; None if it is unknown or void."""
        dtype = shapes.dtype(self.shape)
        if dtype is not None and self.kind == "by_value" and dtype.itemsize != self.size:
            return None
        return dtype


class KernelInfo:
    """What a code object says about one kernel. Without metadata, all comes from the descriptor."""

    def __init__(
        self,
        name: str,
        descriptor: Descriptor,
        metadata: Metadata | None,
        elf: Elf,
        debug: DebugInfo,
        is_typed: bool,
    ) -> None:
        self._metadata = metadata
        self._elf = elf
        self._debug, self._is_typed = debug, is_typed
        known = metadata or Metadata(elf, {})
        self.name = name
        self.descriptor = descriptor
        self.entry = descriptor.entry
        self.kernarg_size = known.get(".kernarg_segment_size", descriptor.kernarg_size)
        self.kernarg_align = known.get(".kernarg_segment_align", 16)
        self.max_group_size = known.get(".max_flat_workgroup_size", 0) or _MAX_GROUP_SIZE
        required = known.items(".reqd_workgroup_size", int)
        self.required_group_size: tuple[int, int, int] | None = (
            (required[0], required[1], required[2]) if len(required) == 3 and all(required) else None
        )
        self.uniform_groups = bool(known.get(".uniform_work_group_size", 0))
        self.language = known.optional(".language", str)
        self.stated_wave = known.get(".wavefront_size", descriptor.wave)  # The descriptor is what counts.
        self.vgprs = known.get(".vgpr_count", descriptor.vgprs)
        self.agprs = known.get(".agpr_count", 0)
        # Where both share a file, the compiler's count of VGPRs includes the AGPRs.
        self.arch_vgprs = min(self.vgprs, descriptor.accum_offset) if self.agprs else self.vgprs
        self.sgprs = known.get(".sgpr_count", descriptor.sgprs)
        self.vgpr_spills = known.get(".vgpr_spill_count", 0)
        self.sgpr_spills = known.get(".sgpr_spill_count", 0)
        self.dynamic_stack = descriptor.dynamic_stack or known.get(".uses_dynamic_stack", False)
        self.kind = known.get(".kind", "normal")  # "init" and "fini" run constructors and destructors
        if self.kernarg_size > MAX_KERNARG_BYTES:
            raise elf.error(
                f"the arguments of {name} take {self.kernarg_size:,} bytes; "
                f"the limit is {MAX_KERNARG_BYTES:,}"
            )

    def __repr__(self) -> str:
        return f"<kernel {self.source_name} at {self.entry:#x}>"

    @property
    def source_name(self) -> str:
        """The name with its namespaces and template arguments, and no parameter list."""
        return names.signature(self.name)[0]

    @property
    def signature(self) -> str:
        """The name with its parameter types, which tells overloads apart."""
        name, types = names.signature(self.name)
        return name if types is None else f"{name}({', '.join(types)})"

    @cached_property
    def arguments(self) -> list[Argument] | None:
        """The explicit arguments, then the hidden ones. None if the kernel has no metadata."""
        return self._arguments(self._parameters())

    @cached_property
    def stated_arguments(self) -> list[Argument] | None:
        """The same without debug information, so names and types may be missing."""
        return self._arguments(self._stated)

    @property
    def quick_arguments(self) -> list[Argument] | None:
        """As much as a launch can wait for. Types that we had built for the purpose are always read."""
        return self.arguments if self._is_typed or self._debug.is_small else self.stated_arguments

    def named(self, names: Iterable[str]) -> "KernelInfo":
        """A copy whose arguments have these names, and take nothing from debug information."""
        twin, labels = copy.copy(self), iter(names)
        renamed = [replace(each, name=next(labels, None)) for each in self.stated_arguments or ()]
        twin.arguments = twin.stated_arguments = renamed
        return twin

    @property
    def self_describing(self) -> bool:
        """Whether the symbol and the metadata give every name and type, with no debug information."""
        return all(
            ".name" in slot and (parameter.shape or parameter.type_name.endswith("void*"))
            for slot, parameter in zip(self._explicit, self._stated, strict=True)
        )

    @cached_property
    def _slots(self) -> list[Metadata]:
        return self._metadata.maps(".args") if self._metadata else []

    @cached_property
    def _explicit(self) -> list[Metadata]:
        return [slot for slot in self._slots if not slot.required(".value_kind", str).startswith("hidden_")]

    @cached_property
    def _stated(self) -> list[Parameter]:
        types = names.signature(self.name)[1]
        if types is not None and len(types) == len(self._explicit):
            return [shapes.from_cpp(text) for text in types]
        return [_from_metadata(slot) for slot in self._explicit]

    def _arguments(self, explicit: Sequence[Parameter]) -> list[Argument] | None:
        if self._metadata is None:
            return None
        parameters = dict(zip(self._explicit, explicit, strict=True))
        return [self._argument(slot, parameters.get(slot, _UNKNOWN)) for slot in self._slots]

    def _parameters(self) -> Sequence[Parameter]:
        """Debug information is slow to read, so it is asked only for what the cheap sources lack."""
        parameters = self._stated
        declared = None if self.self_describing else self._debug.parameters(self.name, self.entry)
        if declared is None or len(declared) != len(parameters):
            return parameters
        return [
            full._replace(shape=full.shape or cheap.shape, type_name=cheap.type_name or full.type_name)
            for full, cheap in zip(declared, parameters, strict=True)
        ]

    def _argument(self, slot: Metadata, parameter: Parameter) -> Argument:
        offset, size = slot.required(".offset", int), slot.required(".size", int)
        if offset + size > self.kernarg_size:
            raise self._elf.damaged(f"an argument of {self.name} lies outside its kernarg segment")
        kind = slot.required(".value_kind", str)
        shape = parameter.shape
        if parameter.pointer != (kind in _POINTER_KINDS):
            shape = _sole_pointer_shape(parameter)
        return Argument(
            name=parameter.name or slot.optional(".name", str) or None,
            offset=offset,
            size=size,
            kind=kind,
            pointee_align=slot.optional(".pointee_align", int),
            is_const=kind in _POINTER_KINDS and (parameter.const or slot.get(".is_const", False)),
            type_name=parameter.type_name or ("void*" if kind in _POINTER_KINDS else f"{size}-byte value"),
            shape=shape,
            access=slot.optional(".access", str) or "",
        )


def _from_metadata(slot: Metadata) -> Parameter:
    const = slot.get(".is_const", False) or slot.optional(".address_space", str) == "constant"
    type_name = slot.optional(".type_name", str)
    return shapes.from_opencl(None, type_name, const) if type_name else _UNKNOWN


def _sole_pointer_shape(parameter: Parameter) -> shapes.Shape | None:
    """The compiler passes a struct of one pointer as that pointer, whose element we do not know."""
    return shapes.ADDRESS if parameter.pointer else None
