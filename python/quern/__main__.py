"""The `quern` command, which is a program inside the package."""

import os
import signal
import sys

from quern._abi import PREFIX


def main() -> None:
    signal.signal(signal.SIGPIPE, signal.SIG_DFL)  # Python ignores it, and so would the program.
    os.execv(PREFIX / "bin" / "quern", ["quern", *sys.argv[1:]])


if __name__ == "__main__":
    main()
