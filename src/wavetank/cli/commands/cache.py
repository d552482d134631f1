"""wavetank cache."""

from enum import StrEnum
from typing import Annotated

from wavetank.cli.arguments import options


class CacheAction(StrEnum):
    INFO = "info"
    CLEAR = "clear"


def cache(
    action: Annotated[
        CacheAction, options.argument("ACTION", "What to do. Default: info.")
    ] = CacheAction.INFO,
) -> None:
    """Show what the cache holds, or clear it."""
    from wavetank.report import words
    from wavetank.support import cache_folder, eviction
    from wavetank.support.errors import FileError

    folder, limit = words.printable(str(cache_folder.directory())), eviction.limit()
    items = list(eviction.items())
    total = words.size(sum(item.size for item in items))
    if action is CacheAction.CLEAR:
        for item in items:
            eviction.remove(item.path)
        if left := [item for item in items if item.path.exists() and item.path.lstat().st_mtime == item.used]:
            raise FileError(f"cannot remove {left[0].path}; is the cache read-only?")
        print(f"Removed {total} from {folder}.")
        return
    print(f"{folder} holds {total}. Its limit is {words.size(limit)}, which {eviction.VARIABLE} sets.")
    for section, contents in cache_folder.SECTIONS.items():
        if sizes := [item.size for item in items if item.section == section]:
            print(f"  {words.size(sum(sizes)):>9}  {contents} ({len(sizes):,})")
