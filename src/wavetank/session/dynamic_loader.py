"""The variables that make the dynamic loader put a library of ours ahead of a program's own."""

import os
import re
from collections.abc import Mapping
from pathlib import Path


def preloading(library: Path) -> dict[str, str]:
    # Otherwise AddressSanitizer refuses to start behind another library.
    added = {"LD_PRELOAD": str(library), "ASAN_OPTIONS": "verify_asan_link_order=0"}
    if re.search("[ :]", str(library)):  # LD_PRELOAD has no way to quote.
        added |= {"LD_PRELOAD": library.name, "LD_LIBRARY_PATH": str(library.parent)}
    return added


def ahead(added: Mapping[str, str], environment: Mapping[str, str]) -> dict[str, str]:
    """Each value, followed by the list that the environment has under its name."""
    return {name: os.pathsep.join(filter(None, [own, environment.get(name)])) for name, own in added.items()}
