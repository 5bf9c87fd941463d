"""The `quern` command, which is a program inside the package."""

import sys

from quern import _system


def main() -> None:
    _system.become_command(sys.argv[1:])


if __name__ == "__main__":
    main()
