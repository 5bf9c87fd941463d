"""Version 1 of both ABIs against the installed tree.

v1/ keeps version 1.0, and v1_1/ what 1.1 added. Nothing in either may change.
"""

import os
import re
import shutil
import subprocess
from pathlib import Path
from xml.etree import ElementTree

import pytest

HERE = Path(__file__).parent
V1 = HERE / "v1"
MODEL = HERE.parents[1] / "examples/demo/float.onnx"
TREE = Path(os.environ["INSTALLED_TREE"])
INCLUDE = TREE / "include"
STRUCT = "class-decl"
CC = ["cc", "-std=c99", "-Wall", "-Werror", "-DCL_TARGET_OPENCL_VERSION=300"]


def attempt(*command):
    return subprocess.run(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True)


def run(*command):
    result = attempt(*command)
    assert result.returncode == 0, result.stdout
    return result.stdout


def macros(include):
    headers = [f"--include={header}" for header in (include / "quern").glob("*.h")]
    lines = run(*CC, f"-I{include}", *headers, "-dM", "-E", "-xc", os.devnull).splitlines()
    return {line for line in lines if re.match(r"#define QUERN_(?!VERSION|ABI_MINOR)", line)}


def cut_to_version_1(description):
    """Drops the fields that structs have gained at their ends.

    abidiff can be told to allow those, but then overlooks other changes to the same structs.
    """
    old = {struct.get("name"): struct for struct in ElementTree.parse(V1 / "abi.xml").iter(STRUCT)}
    new = ElementTree.parse(description)
    for struct in new.iter(STRUCT):
        kept = old.get(struct.get("name"), struct)
        if len(struct) > len(kept):
            del struct[len(kept) :]
            struct.set("size-in-bits", kept.get("size-in-bits"))
    new.write(description)


def breaks(include, folder):
    """What tells that the headers in `include` break version 1; empty if nothing does."""
    run(HERE / "surface.sh", include, folder / "abi.xml")
    cut_to_version_1(folder / "abi.xml")
    checks = [
        attempt("abidiff", "--no-added-syms", V1 / "abi.xml", folder / "abi.xml"),
        attempt(*CC, f"-I{include}", "-fsyntax-only", V1 / "layout.c"),
        attempt(*CC, f"-I{include}", "-fsyntax-only", HERE / "v1_1/additions.c"),
    ]
    return [check.stdout for check in checks if check.returncode] + [*macros(V1) - macros(include)]


def edited(folder, old, new):
    include = Path(shutil.copytree(INCLUDE, folder / "include"))
    (header,) = [path for path in (include / "quern").glob("*.h") if old in path.read_text()]
    header.chmod(0o644)
    header.write_text(header.read_text().replace(old, new))
    return include


def test_the_headers_keep_version_1(tmp_path):
    assert breaks(INCLUDE, tmp_path) == []


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("quern_type_name(int32_t type)", "quern_type_name(int64_t type)"),
        ("QUERN_API void quern_instance_cancel(quern_instance* instance);", ""),
        ("QUERN_BAD_FILE = 15", "QUERN_BAD_FILE = 16"),
        ("  quern_buffer* buffer;", "  void* more;\n  quern_buffer* buffer;"),
        ("} quern_region;", "size_t more; } quern_region;"),
        ("stream, size_t count, const cl_event*", "stream, int count, const cl_event*"),
        ('"MaxOver"', '"Max"'),
        ("  size_t overridden_count;", "  void* more;\n  size_t overridden_count;"),
        ("optional_input(const quern_graph* graph, size_t", "optional_input(void* graph, size_t"),
    ],
)
def test_a_break_is_noticed(tmp_path, old, new):
    assert breaks(edited(tmp_path, old, new), tmp_path) != []


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("} quern_tensor;", "void* more; } quern_tensor;"),
        ("} quern_plugin;", "void (*more)(void); } quern_plugin;"),
        ("QUERN_BAD_FILE = 15", "QUERN_BAD_FILE = 15, QUERN_MORE = 16"),
        ("// ---- Errors", "QUERN_API void quern_more(void);"),
    ],
)
def test_growth_is_allowed(tmp_path, old, new):
    assert breaks(edited(tmp_path, old, new), tmp_path) == []


@pytest.mark.parametrize(("include", "least"), [(V1, 77), (INCLUDE, 78)], ids=["1.0", "today"])
def test_the_library_exports_every_function(include, least):
    declared = re.findall(
        r"^QUERN_API [^(]*(quern_\w+)\(", (include / "quern/quern.h").read_text(), re.M
    )
    symbols = run("nm", "--dynamic", "--defined-only", "--just-symbols", TREE / "lib/libquern.so.1")
    assert len(declared) >= least
    assert set(declared) <= set(symbols.split())


@pytest.mark.parametrize("include", [V1, INCLUDE], ids=["as built then", "built again"])
def test_an_old_client_and_plugin_work(include, tmp_path, monkeypatch):
    client, plugin = tmp_path / "client", tmp_path / "libquern_v1.so"
    link = [TREE / "lib/libquern.so.1", f"-Wl,-rpath,{TREE}/lib"]
    run(*CC, f"-I{include}", V1 / "client.c", *link, "-o", client)
    run(*CC, f"-I{include}", V1 / "plugin.c", "-shared", "-fPIC", "-o", plugin)

    monkeypatch.setenv("QUERN_PLUGIN_PATH", str(plugin))
    assert "jit:" in run(client, "cpu", MODEL)
    assert run(client, "v1", MODEL).count("v1:loop") == 2
    run(TREE / "bin/quern_conformance", plugin, "--gtest_filter=Elementwise.*", "--scale=0.2")
    # It declines a recurrent layer, and gets the additions of each time step.
    recurrent = run(TREE / "bin/quern_conformance", plugin, "--gtest_filter=Recurrent.OnnxLayers")
    assert int(re.findall(r"v1:loop: (\d+)", recurrent)[0]) > 100
