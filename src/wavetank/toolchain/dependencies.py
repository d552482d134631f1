"""What one build read, and what it looked for in vain, from the compiler's and the linker's own lists.

clang lists the files that it read and the folders that it searched. A file of the same name in any of those
folders could take a header's place, so each such path must stay as it is too.
"""

import os
import re
from collections.abc import Iterable
from pathlib import Path

from wavetank.support import files
from wavetank.toolchain import includes, inputs, paths

_SEARCH_LIST = re.compile(r"(?ms)^clang -cc1 version .*?^End of search list\.\n")
_SEARCHED = re.compile(r'(?m)^ (.+)$|^ignoring (?:nonexistent|duplicate) directory "(.*)"$')
_LINKER_ATTEMPT = re.compile(
    r"(?im)^(?:\S+: )?(?:attempt to open (.+) (?:succeeded|failed)"
    r"|opened script file (.+)|found \S+ at (.+))$"
)
_QUOTED = re.compile(rb'#[ \t]*(?:include|include_next|import|embed)[ \t]*"([^"\n]+)"')
_COMPUTED = re.compile(rb"#[ \t]*(?:include|include_next|import|embed)\b[ \t]*[^<\"\s]")
_PROBED = re.compile(rb'__has_(?:include|include_next|embed)\s*\(\s*[<"]([^>"\n]+)[>"]')
# Not "#define __has_include(x) 0", which is for other compilers.
_COMPUTED_PROBE = re.compile(rb'__has_(?:include|include_next|embed)\s*\(\s*[^<"\s](?![^\n]*\)\s+0\s*\n)')
_CLOCK = re.compile(rb"__(?:DATE|TIME|TIMESTAMP)__")
_ASSEMBLER_FILE = re.compile(rb'\.(?:include|incbin)\s+\\?"')
_ASSEMBLER_MACRO_FILE = re.compile(r'(?i)\.(?:include|incbin)\s++(?!"[^"\\\n]*")')


class Dependencies:
    def __init__(self, scratch: Path) -> None:
        self.read: set[str] = set()
        self.tried: set[str] = set()  # Paths that may or may not exist.
        self.complete = True
        self._searched: set[str] = set()
        self._assembly: set[str] = set()
        self._depfile = scratch / "dependencies.d"
        self._depfile.touch()
        self._started = self._depfile.stat().st_ctime_ns  # By the clock that stamps files.
        # The key of a cache entry covers our own headers and the compiler's.
        self._ours = tuple(f"{folder}{os.sep}" for folder in (scratch, paths.HEADERS, paths.zig_library()))

    def flags(self) -> list[str]:
        """What makes clang report. The driver drops -MD for HIP device code, so these go to the front end."""
        options = ["-v", "-dependency-file", str(self._depfile), "-MT", "object", "-sys-header-deps"]
        return [word for option in options for word in ("-Xclang", option)]

    def sift(self, printed: str, keep: bool = False) -> str:
        """Take in what clang has reported, and return the rest of what it printed, or with `keep` all."""
        for listed in _SEARCH_LIST.findall(printed):
            self._searched |= {present or ignored for present, ignored in _SEARCHED.findall(listed)}
        if self._depfile.exists():
            self.read |= set(_from_depfile(os.fsdecode(self._depfile.read_bytes())))
        return printed if keep else _SEARCH_LIST.sub("", printed)

    def note_flags(self, flags: Iterable[str]) -> None:
        """Any part of a flag may name a file that no list shows: bitcode, a profile, a linker's script."""
        for flag in flags:
            self.complete &= not flag.endswith("=native")
            parts = set() if flag.startswith("-D") else {flag, *re.split("[=,@]", flag)}
            fresh = {part for part in parts - self.tried if part and not part.startswith("-")}
            self.tried |= fresh
            if flag.startswith("@") and flag[1:] in fresh:
                self.note_flags(word.strip("\"'") for word in files.decode_text(_contents(flag[1:])).split())

    def note_assembly(self, found: Iterable[str], text: str) -> None:
        """The assembler lists nothing, so `found` has all the paths that the text's directives could name."""
        self._assembly |= set(found)
        self.complete &= not _ASSEMBLER_MACRO_FILE.search(text)

    def note_link(self, log: str) -> None:
        """`log` is what GNU ld prints for --verbose."""
        attempts = {"".join(groups) for groups in _LINKER_ATTEMPT.findall(log)}
        self.tried |= attempts
        # A thin archive only names its members.
        self.complete &= bool(attempts) and not any(map(_is_thin_archive, attempts))

    def users(self) -> list[str]:
        """The files read, other than ours and the compiler's."""
        return sorted(path for path in self.read if not path.startswith(self._ours))

    def inputs(self) -> inputs.Inputs:
        listed = {*self.users(), *self.tried, *self._rivals()}
        found = {path: inputs.fingerprint(path) for path in sorted(listed) if not path.startswith(self._ours)}
        # A file that was saved during the build may have been read before that.
        edited = any(value and self._is_new(path) for path, value in found.items())
        return found if self.complete and not edited and self._is_repeatable() else found | inputs.UNKNOWN

    def _is_new(self, path: str) -> bool:
        return os.path.isfile(path) and os.stat(path).st_ctime_ns > self._started

    def _is_repeatable(self) -> bool:
        """Whether no source asks for the time, or for a file under a name that no list shows."""
        unlisted = (_CLOCK, _COMPUTED_PROBE, _ASSEMBLER_FILE)
        texts = (_contents(path) for path in self.users() if path not in self._assembly)
        return not any(pattern.search(text) for text in texts for pattern in unlisted)

    def _rivals(self) -> set[str]:
        """Where a header would be found in place of one that was read, or that was only asked about."""
        prefixes = {_prefix(folder) for folder in self._searched}
        names = {path.removeprefix(each) for path in self.read for each in prefixes if path.startswith(each)}
        places = {prefix for prefix in prefixes if not prefix.startswith(self._ours)}
        rivals = set()
        for path in self.read:
            text, beside = _contents(path), _prefix(os.path.dirname(path))
            probed = set(map(os.fsdecode, _PROBED.findall(text)))
            names |= probed
            if not path.startswith(self._ours):
                rivals |= {
                    _first_gap(beside, name) for name in {*probed, *map(os.fsdecode, _QUOTED.findall(text))}
                }
                places |= {beside} if _COMPUTED.search(text) else set()
        return rivals | {_first_gap(place, name) for place in places for name in names}


def _from_depfile(text: str) -> list[str]:
    """The prerequisites in a Makefile rule written by clang."""
    words = re.findall(r"(?:\\[ #]|\S)+", text.replace("\\\n", " ").partition(": ")[2])
    return [re.sub(r"\\([ #])", r"\1", word).replace("$$", "$") for word in words]


def _prefix(folder: str) -> str:
    """How the paths of a folder's files start in a depfile, which drops any leading "./"."""
    return re.sub(r"^(\./+)+", "", os.path.join(folder, ""))


def _first_gap(prefix: str, name: str) -> str:
    """The path of a name in a folder, cut after its first missing part, which stands for all below."""
    path = os.path.join(prefix, name)
    while (parent := os.path.dirname(path)) and not os.path.exists(parent):
        path = parent
    return path


def _contents(path: str) -> bytes:
    return includes.read(path) or b""


def _is_thin_archive(path: str) -> bool:
    if not (path.endswith(".a") and os.path.isfile(path)):
        return False
    with open(path, "rb") as stream:
        return stream.read(7) == b"!<thin>"
