"""A code object as text. Everything but instructions and labels is a comment, so it assembles again."""

from collections.abc import Iterator

from wavetank import binary, isa
from wavetank.record import schema
from wavetank.report.terminal_gpu import resources_text
from wavetank.support.errors import UnsupportedInstruction

TEXT_WIDTH = 48


def lines(code: binary.CodeObject, entry: int | None, *, with_source: bool) -> Iterator[str]:
    """The function that starts at `entry`, or all the code."""
    image = code.image(0)
    kernels = {info.entry: info for info in code.kernels.values()}
    # A device function has no descriptor, but is built for the wave size of the kernels that call it.
    usual_wave = next((info.descriptor.wave for info in kernels.values()), 32)
    for function in _functions(code):
        if entry not in (None, function.address):
            continue
        info = kernels.get(function.address)
        if info:
            yield from _header(code, info)
        if function.name:
            yield f"{function.name}:"
        body = image[function.address : function.address + function.size]
        yield from _body(
            code, body, function.address, info.descriptor.wave if info else usual_wave, with_source
        )
        yield ""


def _resources(info: binary.KernelInfo) -> schema.Resources:
    return schema.Resources(
        vgprs=info.arch_vgprs,
        sgprs=info.sgprs,
        agprs=info.agprs,
        lds_bytes=info.descriptor.lds_bytes,
        scratch_bytes=info.descriptor.scratch_bytes,
    )


def _functions(code: binary.CodeObject) -> list[binary.Function]:
    """With a nameless one wherever code starts without a symbol, as a snippet of assembly does."""
    functions = list(code.functions)
    for span in code.code:
        first = min(
            (function.address for function in functions if function.address in span), default=span.stop
        )
        if first > span.start:
            functions.append(binary.Function("", span.start, first - span.start))
    return sorted(functions, key=lambda function: function.address)


def _header(code: binary.CodeObject, info: binary.KernelInfo) -> Iterator[str]:
    yield f"; {info.signature}"
    yield f"; {code.target}, wave{info.descriptor.wave}, {resources_text(_resources(info))}"


def _body(code: binary.CodeObject, body: bytes, start: int, wave: int, with_source: bool) -> Iterator[str]:
    offset, shown = 0, None
    while offset < len(body):
        address = start + offset
        if with_source and (line := code.line(address)) and line != shown:
            shown = line
            yield f"  ; {line}  {(line.text or '').strip().expandtabs(4)}".rstrip()
        try:
            instruction = isa.decode(body, offset, code.target, wave)
            size, arrow = instruction.size, _destination(instruction, address)
        except UnsupportedInstruction:
            size, arrow = 4, ""
        text = isa.text(body, offset, code.target, wave)
        yield f"    {text:{TEXT_WIDTH}} ; {address:#x}: {_dwords(body[offset : offset + size])}{arrow}"
        offset += size


def _destination(instruction: isa.Instruction, address: int) -> str:
    target = instruction.target(address)
    return "" if target is None else f" -> {target:#x}"


def _dwords(data: bytes) -> str:
    return " ".join(data[at : at + 4][::-1].hex().upper() for at in range(0, len(data), 4))
