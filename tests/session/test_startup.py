import importlib.util
import runpy
from pathlib import Path

from wavetank.session import python


def test_the_modules_that_a_wrapped_process_hooks_exist():
    """One that had moved would be passed over in silence, and its time would count as the program's."""
    names = runpy.run_path(str(Path(python.__file__).with_name("startup") / "sitecustomize.py"))
    hooked = {*names["_HELD"], *names["_HOOKS"], *" ".join(names["_HOOKS"].values()).split()}
    hooked = {name for name in hooked if name.startswith("wavetank.")}
    assert len(hooked) > 20
    assert [name for name in hooked if importlib.util.find_spec(name) is None] == []
