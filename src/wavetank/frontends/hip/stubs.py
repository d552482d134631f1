"""The generated halves of libamdhip64 and of its loader, which have a function for each call."""

import ctypes
import os
import re

from wavetank.frontends.hip import interface

# Events are timed only in a program that names this call, so it is linked only where it is used.
TIMER_CALL = "hipEventElapsedTime"

_LACKING_TEXT = ("hipApiName", "hipKernelNameRef", "hipKernelNameRefByPtr", "hipGetCmdName")


def client(own_server: list[str], protocol: int, own_major: int) -> str:
    text = (interface.HERE / "client.c").read_text()
    written = set(re.findall(r"(?m)^\w[\w *]* (\w+)\(.*\{", text))
    names = [name for listed in interface.exports().values() for name in listed if name not in written]
    lines = [
        f"#define PROTOCOL {protocol}",
        f"#define OWN_MAJOR {own_major}",
        f"#define OWN_SERVER {', '.join(map(_literal, own_server))}",
        f"#define ERRORS {_errors()}",
        text,
        *map(_function, names),
    ]
    return "\n".join(lines) + "\n"


def loader(finder: list[str], owners: dict[str, int], variable: str, own_major: int) -> str:
    """The runtime's folder is in `variable`, or else the command `finder` names it.

    `owners` says whose files that command runs.
    """
    names = [name for listed in interface.exports().values() for name in listed if name != TIMER_CALL]
    installed = (f"{{{_literal(path)}, {owner}}}" for path, owner in owners.items())
    lines = [
        f"#define OWN_MAJOR {own_major}",
        f"#define RUNTIME_VARIABLE {_literal(variable)}",
        f"#define FINDER {', '.join(map(_literal, finder))}",
        f"#define OWNERS {', '.join(installed)}",
        (interface.HERE / "loader.c").read_text(),
        *map(jump, names),
    ]
    return "\n".join(lines)


def jump(name: str) -> str:
    """A function of the loader, with its `Entry`. It is weak so that a program may have its own."""
    lines = (
        f".pushsection .text; .weak {name}; .type {name}, @function",
        f"{name}: lea 1f(%rip), %r11; jmp *(%r11)",
        f'.section .data; .balign 8; 1: .quad wavetank_first_use, 2f; 2: .asciz \\"{name}\\"; .popsection',
    )
    return f'__asm__("{"; ".join(lines)}");'


def versions() -> str:
    """The linker's version script."""
    return "".join(
        f"{version} {{ {''.join(f'{name}; ' for name in names)}}};\n"
        for version, names in interface.exports().items()
        if version != "any"
    )


def _literal(text: str) -> str:
    return '"' + "".join(f"\\{byte:03o}" for byte in os.fsencode(text)) + '"'


def _errors() -> str:
    rows = re.findall(r"(?m)^(\w+): (.*)", (interface.HERE / "error_texts.txt").read_text())
    return ", ".join(f'{{{name}, "{name}", "{text}"}}' for name, text in rows)


def _function(symbol: str) -> str:
    """It gets its symbol from the assembler, so that its C types need not be the header's to the letter."""
    mangled = re.match(r"_Z(\d+)(\w+)", symbol)
    name = mangled[2][: int(mangled[1])] if mangled else symbol
    prototype = interface.PROTOTYPES.get(name.removesuffix("_spt"))
    if prototype is None:
        head = f"{'const char*' if name in _LACKING_TEXT else 'int'} call_{symbol}(void)"
        body = f'lacking("{name}", CALLERS_MAJOR);'
        body = f'{body} return "";' if name in _LACKING_TEXT else f"return {body}"
    else:
        parameters = list(zip(prototype.types, prototype.names, strict=True))
        head = f"int call_{symbol}({', '.join(map(' '.join, parameters)) or 'void'})"
        body, word = f'Call call = {{"{name}"}}; ', 0
        for kind, parameter in parameters:
            body += f"memcpy(call.words + {word}, &{parameter}, sizeof {parameter}); "
            word += -(-ctypes.sizeof(interface.ctype(kind)) // 8)
        body += "return make_call(&call, CALLERS_MAJOR);"
    return f'EXPORT {head} __asm__("{symbol}");\n{head} {{ {body} }}'
