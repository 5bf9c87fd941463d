"""Lets Ctrl-C end a run on the main thread.

Python runs signal handlers on the main thread, and only between calls into C. But it writes each
signal's number to its wakeup descriptor at once. So a run borrows that descriptor, and a thread
that listens at the other end cancels the run, after which the handler runs.
"""

import signal
import socket
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from typing import TypeVar

from quern import _system, errors
from quern._handles import Instance

_Result = TypeVar("_Result")
_NO_DESCRIPTOR = -1


class _Listener:
    def __init__(self) -> None:
        signal.set_wakeup_fd(signal.set_wakeup_fd(_NO_DESCRIPTOR))  # Raises where it is forbidden.
        self._reader, self._writer = socket.socketpair()
        self._reader.setblocking(True)
        self._writer.setblocking(False)
        self._descriptor = self._writer.fileno()
        self._applications = _NO_DESCRIPTOR  # The one that ours stands in for, such as asyncio's.
        self._running: list[Instance] = []  # A new list for each run, with its instance.
        self._interrupted = self._running
        threading.Thread(target=self._listen, name="quern", daemon=True).start()

    def run(self, instance: Instance, work: Callable[[], _Result]) -> _Result:
        enclosing = self._running  # A handler may make a run in the midst of another.
        while True:
            running = self._running = [instance]
            outer = self._applications
            try:
                outer = signal.set_wakeup_fd(self._descriptor)
                if outer != self._descriptor:
                    self._applications = outer
                return work()
            except errors.CancelledError:
                # If the handler had raised anything, that would have come instead.
                if self._interrupted is not running:
                    raise
            finally:
                running.clear()
                self._running = enclosing
                try:
                    signal.set_wakeup_fd(outer)
                except (OSError, ValueError):  # Its owner has closed it.
                    signal.set_wakeup_fd(_NO_DESCRIPTOR)

    def close(self) -> None:
        self._reader.close()
        self._writer.close()

    def _listen(self) -> None:
        while numbers := self._reader.recv(256):
            if self._applications != _NO_DESCRIPTOR:
                with suppress(OSError):
                    _system.write_wakeup(self._applications, numbers)
            if signal.SIGINT in numbers:
                self._interrupted = self._running
                self._cancel(self._interrupted)

    @staticmethod
    def _cancel(running: list[Instance]) -> None:
        """A cancellation misses a run that is only about to start, so it is repeated."""
        while instances := running.copy():
            instances[0].cancel()
            time.sleep(0.001)


_listener: _Listener | None = None
_main_thread = threading.main_thread().ident


def _after_fork() -> None:
    global _listener, _main_thread
    if _listener is not None:
        _listener.close()
    _listener, _main_thread = None, threading.get_ident()


_system.after_fork(_after_fork)


def run_interruptibly(instance: Instance, work: Callable[[], _Result]) -> _Result:
    """Calls `work`, which runs `instance`; and again, if Ctrl-C's handler lets it go on."""
    global _listener
    if threading.get_ident() != _main_thread:
        return work()
    if _listener is None:
        try:
            _listener = _Listener()
        except (OSError, RuntimeError, ValueError):  # As at exit, when no thread can start.
            return work()
    return _listener.run(instance, work)
