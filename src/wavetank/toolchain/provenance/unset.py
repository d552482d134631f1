"""Which functions hold the uses of uninitialized variables that clang warned of.

The optimizer gives such a variable whatever value suits it, so no trace of the bug is left in the code.
"""

import os
from collections.abc import Iterator, Sequence

from wavetank.binary import names
from wavetank.toolchain.provenance import ir, syntax
from wavetank.toolchain.provenance.facts import Unset


def within(module: ir.Module, function: ir.Function, uses: Sequence[Sequence[object]]) -> Iterator[Unset]:
    """`uses` also has those in host code, and in other instances of a template."""
    for scope, last in _last_lines(module, function).items() if uses else ():
        fields, path = module.fields(scope), module.file(scope)
        for name, file, line, instance in uses:
            is_inside = int(fields.get("line", 0)) <= int(str(line)) <= last and _is_same_file(
                str(file), path
            )
            own = names.split(str(instance), ":")[-1]
            if is_inside and own in ("", syntax.unquoted(fields.get("name", ""))):
                yield Unset(str(name), path, int(str(line)))


def _is_same_file(warned: str, described: str) -> bool:
    """Debug information makes a path absolute, or relative to the folder of the build."""
    short, long = sorted((warned, described), key=len)
    return long == short or long.endswith(os.sep + short.lstrip(f".{os.sep}"))


def _last_lines(module: ir.Module, function: ir.Function) -> dict[str, int]:
    """For the function and each that is inlined in it, the last line that has left any code."""
    last: dict[str, int] = {}
    for location in {each.location for each in function.instructions}:
        fields = module.fields(location)
        while "scope" in fields:
            scope = fields["scope"]
            while "DISubprogram" not in module.nodes[int(scope)]:
                scope = module.fields(scope)["scope"]
            last[scope] = max(last.get(scope, 0), int(fields.get("line", 0)))
            fields = module.fields(fields.get("inlinedAt"))
    return last
