"""The device functions that a set of headers declares, read from clang's syntax tree."""

import re
from dataclasses import dataclass, field

_NODE = re.compile(r"([| `]*)-(\w+) ?(.*)")
_FILE = re.compile(r"[< ](/[^:<> ]+):\d+:\d+")
_NAMED = re.compile(r"> \S+(?: space>\S+)?(?: (?:implicit|used|referenced|constexpr))* (operator.+?|\S+) '")
_SCOPES = ("NamespaceDecl", "CXXRecordDecl", "ClassTemplateDecl", "FunctionTemplateDecl", "LinkageSpecDecl")
_FUNCTIONS = ("FunctionDecl", "CXXMethodDecl")
_PRIVATE_NAMESPACES = re.compile(r" (__wavetank|__hip|__hip_internal|hip_impl|internal|impl)\b")


@dataclass
class Function:
    name: str
    is_plain: bool  # Neither a template nor a member, so its parameters say how to call it.
    parameters: list[str] = field(default_factory=list)
    is_for_device: bool = False


def functions(headers, target, includes, flags=()):
    dump = headers.clang(target, headers.preamble(includes), *flags, "-fsyntax-only", "-Xclang", "-ast-dump")
    assert dump.returncode == 0, dump.stderr
    own = tuple(str(folder) for folder in headers.folders)
    found, parents, file = [], [], ""
    for line in dump.stdout.splitlines():
        # The dump names a file only where it changes.
        file = (_FILE.findall(line) or [file])[-1] if "/" in line else file
        if not (file.startswith(own) and (node := _NODE.match(line))):
            continue
        depth, kind, rest = len(node[1]), node[2], node[3]
        while parents and parents[-1][0] >= depth:
            parents.pop()
        parent = parents[-1][2] if parents else None
        if isinstance(parent, Function):
            if kind == "ParmVarDecl":
                parent.parameters.append(re.findall(r"'([^']+)'", rest)[-1])
            parent.is_for_device |= kind == "CUDADeviceAttr"
        detail = rest
        is_reachable = all(scope in _SCOPES and not _is_private(scope, text) for _, scope, text in parents)
        if kind in _FUNCTIONS and is_reachable and " implicit " not in rest:
            detail = Function(
                _NAMED.search(rest)[1], all(scope == "LinkageSpecDecl" for _, scope, _ in parents)
            )
            found.append(detail)
        parents.append((depth, kind, detail))
    return [each for each in found if each.is_for_device and not each.name.startswith(("__ocml_", "__ockl_"))]


def _is_private(scope, text):
    return scope == "NamespaceDecl" and _PRIVATE_NAMESPACES.search(text.rpartition(">")[2])


def macros(headers, target, include, pattern):
    listed = headers.clang(target, headers.preamble([include]), "-E", "-dM")
    return sorted(re.findall(rf"^#define ({pattern}) ", listed.stdout, re.MULTILINE))
