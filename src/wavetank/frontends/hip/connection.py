"""Answering one process's calls, from its first to its end."""

import functools
import os
import socket
import struct
from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext, suppress

import wavetank.frontends.hip.calls  # noqa: F401
from wavetank.engine.services import printf
from wavetank.frontends.hip import interface, library
from wavetank.frontends.hip.process import HANDLERS, Process
from wavetank.frontends.hip.wire import CALL, Client, Gone, HipError, Order
from wavetank.session.session import Session
from wavetank.support.errors import Error, LoadError

# After these the program cannot have done its work, whether or not it looks at what calls return.
_FATAL = ("hipErrorNoBinaryForGpu", "hipErrorUnknown")
_AFTER_A_FAULT = ("hipDeviceReset", "__hip")
_MAX_NOTICES = 10  # For each call and error, since their reasons hold addresses.


class Connection:
    """`alone` is for a program with no wavetank in front of it, where nothing else would report a fault."""

    def __init__(self, session: Session, connection: socket.socket, alone: bool = False) -> None:
        self._session, self._connection, self._alone = session, connection, alone
        self._reasons: dict[tuple[str, str], set[str]] = {}

    def run(self, working: AbstractContextManager[object] = nullcontext()) -> None:  # noqa: B008
        """Until the process ends. Within `working`, another thread may raise `Gone` in this one."""
        with self._session.process() as own, suppress(Gone), working:
            client = Client(self._connection)
            if client.protocol != library.PROTOCOL:
                own.tally.add_fault("the program is linked with another release of wavetank; link it again")
                return
            process = Process(own, client)
            printf.destination.set(client.print)
            while True:
                name, process.thread, words, now = CALL.unpack(client.receive(CALL.size))
                process.host_time.begin(now)
                code = self._answer(process, name, words)
                if self._alone and own.tally.faults:
                    client.print("".join(f"wavetank: {fault}\n" for fault in own.tally.faults), True)
                    client.order(Order.ABORT)
                client.order(Order.RETURN, code, process.host_time.end())

    def _answer(self, process: Process, padded_name: bytes, words: bytes) -> int:
        process.name, handler, layout = _look_up(padded_name)
        if process.fault and not process.name.startswith(_AFTER_A_FAULT):
            return process.fault.code
        try:
            handler(process, *layout.unpack_from(words))
        except HipError as refusal:
            return self._refuse(process, refusal)
        except LoadError as error:
            return self._refuse(process, HipError("InvalidImage", str(error)))
        except MemoryError:
            return self._refuse(process, HipError("OutOfMemory", "the host has too little memory"))
        except Error as error:
            return self._refuse(process, HipError("Unknown", str(error)))
        except Exception as error:
            if os.environ.get("WAVETANK_TRACEBACK") == "1":
                raise
            return self._refuse(
                process, HipError("Unknown", f"a bug in wavetank: {type(error).__name__}: {error}")
            )
        return 0

    def _refuse(self, process: Process, refusal: HipError) -> int:
        given = self._reasons.setdefault((process.name, refusal.name), set())
        if refusal.reason and refusal.reason not in given and len(given) < _MAX_NOTICES:
            given.add(refusal.reason)
            message = f"{process.name} returns {refusal.name}: {refusal.reason}"
            if refusal.name in _FATAL:
                process.session.tally.add_fault(message)
            else:
                process.session.notice(message)
        return refusal.code


@functools.lru_cache(maxsize=2048)
def _look_up(padded_name: bytes) -> tuple[str, Callable[..., None], struct.Struct]:
    name = padded_name.rstrip(b"\0").decode(errors="replace")
    plain = name.removesuffix("_spt")  # Such a call takes stream 0 for the thread's own.
    if name == "__hipServeMajor":
        return name, lambda process, caller: process.client.serve(caller), struct.Struct("<i")
    if plain not in HANDLERS:
        return name, _lacking, struct.Struct("")
    return name, HANDLERS[plain], struct.Struct(interface.wire_format(plain))


def _lacking(process: Process) -> None:
    raise HipError("NotSupported", "it is not simulated")
