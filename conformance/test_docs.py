"""Runs the samples in the README and the docs, and follows their links.

A page's samples run in order, in an empty folder that has a copy of examples/. Its Python blocks share one
process. A comment on the line before a block changes what is done with it:

    <!-- file: NAME -->          the block is written to that file
    <!-- status: 1 -->           the shell block ends with that status
    <!-- not run: REASON -->
"""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
PAGES = [
    ROOT / "README.md",
    ROOT / "CHANGELOG.md",
    ROOT / "examples" / "README.md",
    *sorted((ROOT / "docs").glob("*.md")),
]
BLOCK = re.compile(r"(?:<!-- (file|status|not run): (.*?) -->\n+)?^```(\w*)\n((?s:.*?))^```$", re.MULTILINE)
HELPERS = """
import doctest, subprocess

def _shell(text, status):
    assert subprocess.run(["bash", "-eo", "pipefail", "-c", text]).returncode == status, text

def _transcript(text):
    test = doctest.DocTestParser().get_doctest(text, globals(), "the sample", None, 0)
    assert not doctest.DocTestRunner().run(test).failed
"""


def statements(page):
    for note, value, language, text in BLOCK.findall(page.read_text()):
        if note == "file":
            yield f"__import__('pathlib').Path({value!r}).write_text({text!r})"
        elif note != "not run" and language == "python":
            yield f"_transcript({text!r})" if text.startswith(">>>") else text
        elif note != "not run" and language == "sh":
            yield f"_shell({text!r}, {value or 0})"


def name(page):
    return str(page.relative_to(ROOT))


@pytest.mark.parametrize("page", [page for page in PAGES if any(statements(page))], ids=name)
def test_samples(page, tmp_path):
    shutil.copytree(ROOT / "examples", tmp_path / "examples")
    (tmp_path / "bin").mkdir()
    for command, words in {"python": "", "wavetank": "-m wavetank", "pytest": "-m pytest"}.items():
        (tmp_path / "bin" / command).write_text(f'#!/bin/sh\nexec "{sys.executable}" {words} "$@"\n')
        (tmp_path / "bin" / command).chmod(0o755)
    (tmp_path / "samples.py").write_text("\n".join([HELPERS, *statements(page)]))
    environment = {**os.environ, "PATH": f"{tmp_path / 'bin'}{os.pathsep}{os.environ['PATH']}"}
    done = subprocess.run(
        [sys.executable, "samples.py"],
        cwd=tmp_path,
        env=environment,
        capture_output=True,
        text=True,
        input="",
    )
    assert done.returncode == 0, done.stderr[-3000:]


def anchors(page):
    headings = re.findall(r"^#+ (.*)", BLOCK.sub("", page.read_text()), re.MULTILINE)
    return {re.sub(r"[^\w\- ]", "", heading).lower().replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", PAGES, ids=name)
def test_links(page):
    prose = re.sub(r"`[^`\n]*`", "", BLOCK.sub("", page.read_text()))
    for link in re.findall(r"\]\((?!https?:)([^)\s]+)\)", prose):
        file, _, anchor = link.partition("#")
        target = page.parent / file if file else page
        assert target.exists(), link
        assert not anchor or anchor in anchors(target), link
