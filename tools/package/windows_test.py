"""The tree for Windows, as a user meets it. Its programs run under Wine."""

import json
import os
import pty
import re
import shutil
import subprocess
from contextlib import suppress
from pathlib import Path

import numpy as np
import onnx
import pytest
from numpy.testing import assert_array_equal

ROOT = Path(__file__).parents[2]
MODEL = ROOT / "examples/demo/float.onnx"
TREE = Path(os.environ["INSTALLED_TREE"])
WINE = os.environ["EMULATOR"]
MINGW = os.environ["QUERN_GCC"] + "-windows-x86_64/bin/x86_64-w64-mingw32-"
BINARIES = sorted([*TREE.rglob("*.dll"), *TREE.rglob("*.exe")])
SYSTEM_LIBRARIES = r"(advapi32|dbghelp|kernel32|api-ms-win-(crt-\w+-l1-1-0|core-synch-l1-2-0))\.dll"
NAME = "é 模型 שלום 😀"  # No code page has all these letters.


@pytest.fixture(autouse=True)
def users_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    np.save("x.npy", np.random.default_rng(0).random((2, 1, 28, 28), np.float32))


def run(*command, status=0, **variables):
    result = subprocess.run(command, env=os.environ | variables, capture_output=True)
    assert result.returncode == status, result.stdout + result.stderr
    return (result.stderr if status else result.stdout).decode()


def quern(*arguments, tree=TREE, **options):
    return run(WINE, tree / "bin/quern.exe", *arguments, **options)


def targets(*arguments, **options):
    return {
        each["target"] for each in json.loads(quern("devices", "--json", *arguments, **options))
    }


def on_windows(path):
    return "Z:" + str(Path(path).absolute()).replace("/", "\\")


def copy_without_plugins():
    shutil.copytree(TREE / "bin", "bare/bin", ignore=shutil.ignore_patterns("quern"))
    return Path("bare").absolute()


@pytest.mark.parametrize("binary", BINARIES, ids=lambda path: path.name)
def test_needs_only_windows_and_exports_only_its_api(binary):
    listing = run(MINGW + "objdump", "--private-headers", binary, LC_ALL="C")
    needed = {name.lower() for name in re.findall(r"DLL Name: (.*)", listing)} - {"quern.dll"}
    assert "kernel32.dll" in needed
    assert [name for name in needed if not re.fullmatch(SYSTEM_LIBRARIES, name)] == []
    assert all(flag in listing for flag in ("DYNAMIC_BASE", "HIGH_ENTROPY_VA", "NX_COMPAT"))

    names = listing.partition("[Ordinal/Name Pointer] Table")[2].partition("\n\n")[0]
    header = (TREE / "include/quern/quern.h").read_text()
    expected = {
        "quern.dll": re.findall(r"^QUERN_API [^(;]*(quern_\w+)\(", header, re.M),
        "quern_onnxruntime.dll": ["CreateEpFactories", "ReleaseEpFactory"],
    }.get(binary.name, ["quern_plugin_get"] if binary.suffix == ".dll" else [])
    assert re.findall(r"^\t\[.* (\w+)$", names, re.M) == sorted(expected)


def test_the_tree_and_all_files_may_have_long_names_in_any_script():
    quern("run", MODEL, "-ix.npy", "-oplain")
    folder = Path(NAME, "n" * 150, "n" * 150)
    folder.mkdir(parents=True)
    onnx.save(onnx.load(MODEL), folder / "m.onnx", save_as_external_data=True, location="веса")
    shutil.copy("x.npy", folder)
    tree = shutil.copytree(TREE, Path(NAME, "tree").absolute())
    model, x, out, log = (on_windows(folder / name) for name in ("m.onnx", "x.npy", NAME, "log"))
    quern("run", model, "-i", x, "-o", out, "--log", log, tree=tree)
    assert_array_equal(np.load(folder / NAME / "output_0.npy"), np.load("plain/output_0.npy"))
    assert (folder / "log").read_text()


def test_a_pipe_gets_utf8_and_no_carriage_returns():
    message = quern("inspect", NAME, status=1)
    assert NAME in message
    assert "\r" not in message + quern("inspect", MODEL)


def test_a_console_shows_any_script():
    screen, terminal = pty.openpty()
    streams = dict.fromkeys(["stdin", "stdout", "stderr"], terminal)
    shown = b""
    with subprocess.Popen([WINE, TREE / "bin/quern.exe", "inspect", "éжλ"], **streams):
        os.close(terminal)
        with suppress(OSError):  # At its end.
            while part := os.read(screen, 4096):
                shown += part
    assert "éжλ" in shown.decode()


def test_plugins_are_found_in_lists_and_never_in_the_current_folder():
    tree = copy_without_plugins()
    for folder in (".", "quern", NAME):
        shutil.copytree(TREE / "bin/quern", folder, dirs_exist_ok=True)
    assert "cpu" not in targets(tree=tree)
    folders = f"C:\\absent;{on_windows(NAME)}"
    assert "cpu" in targets("--plugin-path", folders, tree=tree)
    assert "cpu" in targets(tree=tree, QUERN_PLUGIN_PATH=folders)


def test_the_cache_lies_in_local_application_data():
    # Wine sets the variable anew for the first process.
    Path("run.bat").write_text(
        f"set LOCALAPPDATA={on_windows('local')}\n"
        f"{on_windows(TREE / 'bin/quern.exe')} run {on_windows(MODEL)} -ix.npy --target=opencl\n"
    )
    run(WINE, "cmd", "/c", "run.bat")
    assert [path for path in Path("local/quern").rglob("*") if path.is_file()]


def build_with_cmake(example):
    run(
        *("cmake", "-S", ROOT / "examples" / example, "-B", "build", f"-DCMAKE_PREFIX_PATH={TREE}"),
        *("-DCMAKE_SYSTEM_NAME=Windows", "-DCMAKE_EXE_LINKER_FLAGS=-static"),
        *(f"-DCMAKE_C_COMPILER={MINGW}gcc", f"-DCMAKE_CXX_COMPILER={MINGW}g++"),
    )
    run("cmake", "--build", "build")


def test_the_examples_link_against_the_import_library():
    build_with_cmake("c")
    for program in ("run_model", "classify_cc"):
        assert run(WINE, f"build/{program}.exe", MODEL, WINEPATH=on_windows(TREE / "bin"))


def test_the_example_plugin_runs_a_model():
    build_with_cmake("plugin")
    flags = [MODEL, "--target=example", "--plugin-path=build"]
    assert "example:loop" in quern("inspect", *flags)
    quern("verify", *flags)


def test_the_library_stays_loaded():
    Path("unload.c").write_text("""
        #include <windows.h>
        int main(int argc, char** argv) {
          return !(FreeLibrary(LoadLibraryA(argv[1])) && GetModuleHandleA("quern.dll"));
        }""")
    run(MINGW + "gcc", "unload.c", "-o", "unload.exe")
    run(WINE, "unload.exe", on_windows(TREE / "bin/quern.dll"))
