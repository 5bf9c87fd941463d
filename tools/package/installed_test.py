"""The installed tree, the examples and the documentation's snippets, as a user meets them."""

import json
import os
import re
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from PIL import Image

ROOT = Path(__file__).parents[2]
TREE = Path(os.environ["INSTALLED_TREE"])
LIBRARY = TREE / "lib/libquern.so"
PLUGINS = [TREE / f"lib/quern/libquern_{name}.so" for name in ("cpu_jit", "opencl", "clvk")]
SYSTEM_LIBRARIES = r"(libc|libm|libdl|libpthread|librt|ld-linux-x86-64|ld-linux-aarch64)\.so\.\d"
STRICT = ["-Wall", "-Wextra", "-Werror", "-pedantic"]
COMPILERS = {".c": ["cc", "-std=c99", *STRICT], ".cc": ["c++", "-std=c++20", *STRICT]}


def run(*command, **variables):
    environment = {**os.environ, "PKG_CONFIG_PATH": f"{TREE}/lib/pkgconfig", **variables}
    result = subprocess.run(command, env=environment, capture_output=True, text=True)
    assert result.returncode == 0, result.stdout + result.stderr
    return result.stdout


def exports(library):
    return run("nm", "--dynamic", "--defined-only", "--just-symbols", library).split()


def build_with_pkg_config(source):
    flags = shlex.split(run("pkg-config", "--cflags", "--libs", "quern"))
    run(*COMPILERS[source.suffix], source, *flags, "-lm", f"-Wl,-rpath,{TREE}/lib", "-o", "program")
    return Path("program").absolute()


def build_with_cmake(example, folder):
    run("cmake", "-S", ROOT / "examples" / example, "-B", folder, f"-DCMAKE_PREFIX_PATH={TREE}")
    run("cmake", "--build", folder)
    return Path(folder).absolute()


def snippets():
    """Those that are whole programs, or that call the command."""
    return [
        pytest.param(language, code, id=f"{page}:{index}")
        for page in ("README.md", "docs/embedding.md", "docs/python.md")
        for index, (language, code) in enumerate(
            re.findall(r"^```(\w*)\n(.*?)^```", (ROOT / page).read_text(), re.M | re.S)
        )
        if language in ("python", "c", "cpp", "sh")
        if language == "python" or re.search(r"^(int main\(|quern [a-z]+ )", code, re.M)
    ]


@pytest.fixture(autouse=True)
def users_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    shutil.copy(ROOT / "examples/demo/float.onnx", "model.onnx")
    Image.linear_gradient("L").save("image.png")
    Path("labels.txt").write_text("".join(f"class {i}\n" for i in range(10)))


@pytest.fixture(scope="module")
def built_by_cmake(tmp_path_factory):
    return build_with_cmake("c", tmp_path_factory.mktemp("build"))


def test_the_library_exports_what_its_header_declares_and_no_more():
    header = (TREE / "include/quern/quern.h").read_text()
    assert set(exports(LIBRARY)) == set(re.findall(r"^QUERN_API [^(;]*(quern_\w+)\(", header, re.M))


@pytest.mark.parametrize("plugin", PLUGINS, ids=lambda path: path.name)
def test_a_plugin_exports_one_symbol(plugin):
    (symbol,) = exports(plugin)
    assert symbol.startswith("quern_")


@pytest.mark.parametrize("library", [LIBRARY, *PLUGINS], ids=lambda path: path.name)
def test_needs_only_the_c_library(library):
    needed = re.findall(r"\(NEEDED\).*\[(.*)\]", run("readelf", "--dynamic", library, LC_ALL="C"))
    assert "libc.so.6" in needed
    assert [name for name in needed if not re.fullmatch(SYSTEM_LIBRARIES, name)] == []


def test_the_library_and_cpu_plugin_are_small():
    assert LIBRARY.stat().st_size + PLUGINS[0].stat().st_size <= 4_000_000


def test_the_command_finds_its_library_and_plugins_also_through_a_link():
    Path("link").symlink_to(TREE / "bin/quern")
    assert {"cpu", "opencl"} <= {
        d["target"] for d in json.loads(run("./link", "devices", "--json"))
    }
    run("./link", "run", "model.onnx", "--input=image.png", "--no-fallback", "--output-dir=out")
    assert Path("out/output_0.npy").exists()


@pytest.mark.parametrize("header", sorted((TREE / "include/quern").iterdir()), ids=lambda p: p.name)
def test_a_header_stands_alone(header):
    source = Path("user.c" if header.suffix == ".h" else "user.cc")
    source.write_text(f"#include <quern/{header.name}>\nint main(void) {{ return 0; }}\n")
    build_with_pkg_config(source)


@pytest.mark.parametrize("source", sorted(ROOT.glob("examples/c/*.c*")), ids=lambda path: path.name)
def test_an_example_builds_both_ways_and_runs(source, built_by_cmake):
    arguments = ["model.onnx"] if ".onnx" in source.read_text() else []
    run(build_with_pkg_config(source), *arguments)
    run(built_by_cmake / source.name.removesuffix(".c").replace(".", "_"), *arguments)


def test_the_example_plugin_shares_a_model_with_the_cpu_and_conforms():
    folder = build_with_cmake("plugin", "build")
    flags = ["model.onnx", "--target=example", f"--plugin-path={folder}"]
    steps = run(TREE / "bin/quern", "inspect", *flags)
    assert "example:loop" in steps
    assert "jit:" in steps
    run(TREE / "bin/quern", "verify", *flags)
    run(TREE / "bin/quern_conformance", folder / "libquern_example.so", "--scale=0.05")


@pytest.mark.parametrize(("language", "code"), snippets())
def test_a_snippet_runs(language, code):
    if language == "python":
        run(sys.executable, "-c", code)
    elif language == "sh":
        for command in re.findall(r"^quern .*", code.replace("\\\n", ""), re.M):
            run("sh", "-c", command, PATH=f"{TREE}/bin:{os.environ['PATH']}")
    else:
        source = Path("snippet.c" if language == "c" else "snippet.cc")
        source.write_text(code)
        run(build_with_pkg_config(source), "model.onnx")
