"""All that the package does differently on Windows."""

import os
import signal
import socket
import subprocess
import sys
from collections.abc import Callable
from pathlib import Path
from typing import NoReturn

# A wheel holds an installed tree beside this file.
PREFIX = Path(os.environ.get("QUERN_PREFIX") or Path(__file__).parent).absolute()

if sys.platform == "win32":
    LIBRARY = PREFIX / "bin/quern.dll"
    PROVIDER = PREFIX / "bin/quern_onnxruntime.dll"

    def become_command(arguments: list[str]) -> NoReturn:
        """Windows' exec would return to the shell at once, with no status."""
        signal.signal(signal.SIGINT, lambda *_: None)  # Ctrl-C reaches the command too.
        sys.exit(subprocess.call([PREFIX / "bin/quern.exe", *arguments]))

    def after_fork(in_child: Callable[[], None]) -> None:
        """There is no fork."""

    def write_wakeup(descriptor: int, numbers: bytes) -> None:
        """A wakeup descriptor is a socket, or else a file of the C library's."""
        try:
            borrowed = socket.socket(fileno=descriptor)
        except OSError:
            os.write(descriptor, numbers)
            return
        try:
            borrowed.send(numbers)
        finally:
            borrowed.detach()

else:
    LIBRARY = PREFIX / "lib/libquern.so.1"
    PROVIDER = PREFIX / "lib/libquern_onnxruntime.so"

    def become_command(arguments: list[str]) -> NoReturn:
        # Python ignores it, and so would the command.
        signal.signal(signal.SIGPIPE, signal.SIG_DFL)
        os.execv(PREFIX / "bin/quern", ["quern", *arguments])

    def after_fork(in_child: Callable[[], None]) -> None:
        os.register_at_fork(after_in_child=in_child)

    def write_wakeup(descriptor: int, numbers: bytes) -> None:
        os.write(descriptor, numbers)
