"""A module of LLVM's IR, read from the text that LLVM prints."""

import posixpath
import re
from functools import cached_property
from typing import NamedTuple

from wavetank.toolchain.provenance import syntax
from wavetank.toolchain.provenance.facts import Stack
from wavetank.toolchain.provenance.syntax import NAME

_TYPE = re.compile(rf"(%{NAME}) = type (.*)")
_GLOBAL = re.compile(rf"(@{NAME}) = ([^@\"]*?)\b(?:global|constant) (.*)")
_CALLEE = re.compile(rf"([@%]{NAME})\(")
_INSTRUCTION = re.compile(rf"  (?:(%{NAME}) = )?(?:(?:must|no)?tail )?([a-z_]+) ?(.*)")
_NODE = re.compile(r"!(\d+) = (.*)")
_DEBUG = re.compile(r" !dbg !(\d+)")
_FIELD = re.compile(r'(\w+): !?("[^"]*"|\w+)')
_FLAGS = re.compile(r"((?:(?:inbounds|nusw|nuw|nsw|nneg|exact|disjoint|atomic|volatile|weak) )*)(.*)")
_FUNCTION = re.compile(r"\ndefine .*?\n}\n", re.DOTALL)
_UNNAMED_ALLOCA = re.compile(r"\n  %(\d+) = alloca ")
_STRUCT = re.compile(r"@llvm\.amdgcn\.(?:module|kernel\.[\w.$-]+)\.lds")
_STRUCT_FIELD = re.compile(
    rf"getelementptr [a-z ]*\(%{NAME}, ptr addrspace\(3\) ({_STRUCT.pattern}), i32 0, i32 (\d+)\)"
)
_ORDERING = re.compile(r'( syncscope\("[^"]*"\))?( (unordered|monotonic|acquire|release|acq_rel|seq_cst))+$')


def field_name(struct: str, field: int) -> str:
    """A link of relocatable device code has gathered LDS in structs. Each field stands for a variable."""
    return f"{struct}.{field}"


def _with_fields(line: str) -> str:
    line = _STRUCT_FIELD.sub(lambda found: field_name(found[1], int(found[2])), line)
    return re.sub(rf"{_STRUCT.pattern}(?![\w.$-])", lambda found: field_name(found[0], 0), line)


def with_named_allocas(module: str) -> str:
    """Dumps of machine IR tell allocas apart only by their names, which those of a library lack."""

    def renamed(function: re.Match[str]) -> str:
        numbers = set(_UNNAMED_ALLOCA.findall(function[0]))
        if not numbers:
            return function[0]
        return re.sub(
            r"%(\d+)\b", lambda use: f"%tmp.n{use[1]}" if use[1] in numbers else use[0], function[0]
        )

    return _FUNCTION.sub(renamed, module) if _UNNAMED_ALLOCA.search(module) else module


class Instruction:
    def __init__(self, row: int, name: str | None, opcode: str, rest: str) -> None:
        self.row, self.name, self.opcode = row, name, opcode  # `row` counts the lines of the module's text.
        self.text, _, self._attachments = rest.partition(", !")

    @cached_property
    def location(self) -> int | None:
        """The number of its DILocation."""
        found = _DEBUG.search(f" !{self._attachments}")
        return int(found[1]) if found else None

    @cached_property
    def flags(self) -> list[str]:
        return self._parts[1].split()

    @cached_property
    def operands(self) -> list[str]:
        """With their types, where the text has them. Those of a call are its arguments."""
        if self.opcode == "call":
            return syntax.split(self.text[self._callee.end() :]) if self._callee else []
        text = self._parts[2]
        if self.opcode == "phi":  # The type may have brackets too, but no space inside them.
            return [syntax.split(each[2:])[0] for each in syntax.split(text[text.index("[ ") :])]
        if self.opcode.endswith(("cast", "ext", "trunc", "toint", "toptr", "toaddr")):
            return [text.rpartition(" to ")[0]]
        return [_ORDERING.sub("", each) for each in syntax.split(text)]

    @property
    def is_assembly(self) -> bool:
        return self.opcode == "call" and " asm " in self.text.partition('"')[0]

    @property
    def callee(self) -> str | None:
        """With @ if the call is direct, and with % if not."""
        return self._callee[1] if self._callee else None

    @cached_property
    def _callee(self) -> re.Match[str] | None:
        return _CALLEE.search(self.text) if self.opcode == "call" and not self.is_assembly else None

    @cached_property
    def _parts(self) -> re.Match[str]:
        found = _FLAGS.match(self.text)
        assert found
        return found


class Function:
    def __init__(self, row: int, header: str) -> None:
        named = _CALLEE.search(header)
        assert named
        self.row, self.name = row, named[1]
        self.is_kernel = " amdgpu_kernel " in header[: named.start()]
        self.parameters = syntax.split(header[named.end() :])
        described = _DEBUG.search(header)
        self.subprogram = int(described[1]) if described else None
        self.instructions: list[Instruction] = []

    @cached_property
    def definitions(self) -> dict[str, Instruction]:
        return {each.name: each for each in self.instructions if each.name}

    def definition(self, operand: str) -> Instruction | None:
        return self.definitions.get(syntax.local(operand) or "")


class Global(NamedTuple):
    row: int
    space: int
    text: str  # From its type on.


class Module:
    def __init__(self, text: str) -> None:
        self.lines = text.split("\n")
        self.globals: dict[str, Global] = {}
        self.functions: dict[str, Function] = {}
        self.nodes: dict[int, str] = {}
        self._fields: dict[int, dict[str, str]] = {}
        self._stacks: dict[int, Stack] = {}
        named: dict[str, str] = {}
        instructions: list[Instruction] = []
        for row, line in enumerate(self.lines):
            if found := _INSTRUCTION.match(_with_fields(line) if ".lds" in line else line):
                if found[2] != "uselistorder":
                    instructions.append(Instruction(row, found[1], found[2], found[3]))
            elif found := _NODE.match(line):
                self.nodes[int(found[1])] = found[2]
            elif line.startswith("define "):
                function = Function(row, line)
                self.functions[function.name], instructions = function, function.instructions
            elif found := _GLOBAL.match(line):
                space = re.search(r"addrspace\((\d+)\)", found[2])
                self.globals[found[1]] = Global(row, int(space[1]) if space else 0, found[3])
            elif found := _TYPE.match(line):
                named[found[1]] = found[2]
        self.types = syntax.Types(named)
        for name, struct in list(self.globals.items()):
            for field, (_, member) in enumerate(
                self.types.of(struct.text).fields if _STRUCT.match(name) else ()
            ):
                self.globals[field_name(name, field)] = Global(-1, struct.space, member)

    def fields(self, node: int | str | None) -> dict[str, str]:
        """Those of a node of debug information. One that refers to another node has its number."""
        number = -1 if node is None or node == "null" else int(node)
        if number not in self._fields:
            self._fields[number] = dict(_FIELD.findall(self.nodes.get(number, "")))
        return self._fields[number]

    def file(self, scope: int | str | None) -> str:
        """As the line table has it."""
        fields = self.fields(self.fields(scope).get("file"))
        folder, name = (syntax.unquoted(fields.get(each, "")) for each in ("directory", "filename"))
        return posixpath.normpath(posixpath.join(folder, name))

    def stack(self, location: int | None) -> Stack:
        """Empty where the optimizer has merged lines, or dropped them."""
        if location is None:
            return ()
        if location not in self._stacks:
            fields = self.fields(location)
            line, caller = int(fields.get("line", 0)), fields.get("inlinedAt")
            own = ((self.file(fields["scope"]), line),) if line else ()
            self._stacks[location] = own + self.stack(int(caller) if caller else None)
        return self._stacks[location]
