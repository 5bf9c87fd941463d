"""Runs a Python program, and the Python processes that it starts, with quern for onnxruntime."""

import argparse
import json
import os
import runpy
import sys
from pathlib import Path

import quern


def _option(text: str) -> tuple[str, str]:
    name, value = text.split("=", 1)
    return name, value


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        "python -m quern.patch",
        usage="%(prog)s [--option NAME=VALUE] ... (SCRIPT | -m MODULE) [ARGUMENT ...]",
        description=__doc__,
    )
    parser.add_argument(
        "--option",
        type=_option,
        action="append",
        default=[],
        metavar="NAME=VALUE",
        help="an engine option for every session, such as target=opencl",
    )
    parser.add_argument("-m", dest="is_module", action="store_true", help="run a module")
    parser.add_argument("program", nargs=argparse.REMAINDER, help=argparse.SUPPRESS)
    return parser


def _pass_to_children(options: dict[str, str]) -> None:
    """Python imports any `sitecustomize` on its path as it starts."""
    folders = [str(Path(__file__).with_name("startup")), os.environ.get("PYTHONPATH", "")]
    os.environ["PYTHONPATH"] = os.pathsep.join(filter(None, folders))
    os.environ["QUERN_PATCH_OPTIONS"] = json.dumps(options)


def main() -> None:
    parser = _parser()
    args = parser.parse_args()
    if not args.program:
        parser.error("name a script, or a module after -m")
    program, options = args.program[0], dict(args.option)
    if not args.is_module and not Path(program).exists():
        parser.error(f"there is no file {program!r}")
    try:
        quern.patch_onnxruntime(**options)
    except quern.QuernError as error:
        parser.error(str(error))
    _pass_to_children(options)

    sys.argv = args.program
    if args.is_module:
        runpy.run_module(program, run_name="__main__", alter_sys=True)
    else:
        # As with `python SCRIPT`, imports look in the script's folder, and not in the current one.
        if sys.path[0] == str(Path.cwd()):
            del sys.path[0]
        sys.path.insert(0, str(Path(program).resolve().parent))
        runpy.run_path(program, run_name="__main__")


if __name__ == "__main__":
    main()
