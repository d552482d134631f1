"""Starts racy.py in each of the ways that its arguments name."""

import ctypes
import multiprocessing
import os
import subprocess
import sys
import sysconfig
import tempfile
import time
from pathlib import Path

import racy

_EXECVE = 59


def start(way, *flags, **options):
    subprocess.run([sys.executable, *flags, racy.__file__, way], check=True, **options)


def in_fork(action):
    if not (pid := os.fork()):
        action()
        os._exit(0)
    os.waitpid(pid, 0)


def system_call():
    """As a static program does, past the C library."""
    words = (ctypes.c_char_p * 4)(*map(os.fsencode, (sys.executable, racy.__file__, "system_call")), None)
    ctypes.CDLL(None).syscall(_EXECVE, words[0], words, None)


def orphan():
    if not os.fork():
        os.setsid()
        time.sleep(0.3)
        racy.launch("orphan")


def escape(way):
    match way:
        case "clean" | "own_path":
            start(way, env=os.environ | {"PYTHONPATH": "."})
        case "no_variables":
            start(way, env={})
        case "isolated":
            start(way, "-I")
        case "ignoring":
            start(way, "-E")
        case "no_site":
            start(way, "-S", env={"PYTHONPATH": sysconfig.get_path("purelib")})
        case "hidden":
            with tempfile.TemporaryDirectory() as folder:
                Path(folder, "sitecustomize.py").write_text("print('their sitecustomize ran')")
                start(way, env=os.environ | {"PYTHONPATH": f"{folder}:{os.environ.get('PYTHONPATH', '')}"})
        case "system_call":
            in_fork(system_call)
        case "cleared":
            in_fork(lambda: (os.environ.clear(), racy.launch(way)))
        case "abrupt":
            in_fork(lambda: racy.launch(way))
        case "orphan":
            in_fork(orphan)
        case "nested":
            subprocess.run([sys.executable, "-m", "wavetank", "run", racy.__file__, way], check=True)
        case _:
            process = multiprocessing.get_context(way).Process(target=racy.launch, args=[way])
            process.start()
            process.join()


if __name__ == "__main__":
    for each in sys.argv[1:]:
        escape(each)
