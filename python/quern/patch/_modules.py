"""The modules that `import onnxruntime` gives under the patch.

Each is a new module with quern's names, over a copy of ONNX Runtime's own if that is installed. The
originals are never changed, so they go on working for the sessions that are handed to them, and for
whoever imported them before.
"""

import importlib.abc
import importlib.metadata
import importlib.util
import sys
from collections.abc import Callable, Iterator, Sequence
from importlib.machinery import ModuleSpec
from pathlib import Path
from types import ModuleType
from typing import Any

import quern
from quern import capi, environment
from quern._warnings import warn
from quern.patch import _installed, _session, _type_helper

NAME = "onnxruntime"

# The release whose interface quern follows. Libraries choose what to call by this number.
VERSION = "1.32.0"

_PATCHED: dict[str, object] = {
    "InferenceSession": _session.InferenceSession,
    "get_available_providers": _session.get_available_providers,
    "get_device": _session.get_device,
}


def _public(module: ModuleType) -> dict[str, Any]:
    return {name: _PATCHED.get(name, getattr(module, name)) for name in module.__all__}


def _contents() -> dict[str, dict[str, Any]]:
    """quern's names in each module, parents first."""
    return {
        NAME: {name: value for name, value in _public(quern).items() if name != "capi"},
        f"{NAME}.capi": {},
        **{f"{NAME}.capi.{name}": _public(getattr(capi, name)) for name in capi.__all__},
    }


def _only_if_absent() -> dict[str, dict[str, Any]]:
    return {
        f"{NAME}.capi.build_and_package_info": {"package_name": NAME, "__version__": VERSION},
        f"{NAME}.transformers": {},
        f"{NAME}.transformers.io_binding_helper": {"TypeHelper": _type_helper.TypeHelper},
    }


def _publish(module: ModuleType) -> None:
    sys.modules[module.__name__] = module
    parent, _, child = module.__name__.rpartition(".")
    if parent:
        setattr(sys.modules[parent], child, module)


def _both(ours: Callable[..., None], theirs: Callable[..., None]) -> Callable[..., None]:
    def call(*arguments: object, **keywords: object) -> None:
        ours(*arguments, **keywords)
        theirs(*arguments, **keywords)

    return call


def _cover(installed: ModuleType) -> None:
    """Puts modules with quern's names in the place of those of the installed ONNX Runtime."""
    _installed.onnxruntime = installed
    for name, contents in _contents().items():
        original, module = sys.modules[name], ModuleType(name)
        vars(module).update(vars(original))
        for key, ours in contents.items():
            is_setting = key in vars(environment) and key in vars(original)
            if not is_setting:
                setattr(module, key, ours)
            elif not isinstance(ours, type):  # A setting for the process holds for both runtimes.
                setattr(module, key, _both(ours, vars(original)[key]))
        _publish(module)


def _stand_alone() -> None:
    for name, contents in (_contents() | _only_if_absent()).items():
        module = importlib.util.module_from_spec(_spec(name))
        vars(module).update(contents)
        _publish(module)
    vars(sys.modules[NAME]).update(
        __version__=VERSION,
        get_version_string=lambda: VERSION,
        get_build_info=lambda: f"quern {quern.__version__}",
    )


def _spec(name: str) -> ModuleSpec:
    """An empty search path makes it a package in which nothing more is found."""
    spec = ModuleSpec(name, _Loader(None), origin=__file__, is_package=True)
    spec.has_location = True
    return spec


class _Loader(importlib.abc.Loader):
    """The import system returns whichever module it leaves in sys.modules."""

    def __init__(self, installed: Any) -> None:
        self._installed = installed

    def exec_module(self, module: ModuleType) -> None:
        if self._installed is None:
            _stand_alone()
            return
        assert module.__spec__
        module.__loader__ = module.__spec__.loader = self._installed
        try:
            self._installed.exec_module(module)
        except ImportError as error:
            warn(f"quern does without ONNX Runtime, which fails: {error}")
            _stand_alone()
        else:
            _cover(module)


class _Distribution(importlib.metadata.Distribution):
    """Libraries ask importlib.metadata whether ONNX Runtime is there, and which release."""

    def read_text(self, filename: str) -> str | None:
        metadata = f"Metadata-Version: 2.1\nName: {NAME}\nVersion: {VERSION}\n"
        return {"METADATA": metadata, "top_level.txt": NAME}.get(filename)

    def locate_file(self, path: Any) -> Path:
        return Path(__file__).parent / path


class _Finder(importlib.metadata.DistributionFinder):
    def _find_installed(self) -> ModuleSpec | None:
        """A mere folder of that name, as an uninstallation may leave, has no origin."""
        others = (each for each in sys.meta_path if each is not self and hasattr(each, "find_spec"))
        specs = (each.find_spec(NAME, None) for each in others)
        try:
            return next((spec for spec in specs if spec and spec.origin), None)
        except ImportError:  # A finder may forbid a module.
            return None

    def find_spec(
        self, fullname: str, path: Sequence[str] | None, target: ModuleType | None = None
    ) -> ModuleSpec | None:
        if fullname != NAME:
            return None
        if spec := self._find_installed():
            spec.loader = _Loader(spec.loader)
        return spec or _spec(NAME)

    def find_distributions(self, context: Any = None) -> Iterator[_Distribution]:
        name = context and context.name
        if (not name or name.lower() == NAME) and not self._find_installed():
            yield _Distribution()


def install() -> None:
    if any(isinstance(each, _Finder) for each in sys.meta_path):
        return
    sys.meta_path.insert(0, _Finder())
    if sys.modules.get(NAME) and f"{NAME}.capi" in sys.modules:
        _cover(sys.modules[NAME])
    elif NAME in sys.modules:  # None forbids the import; or else it is some other stand-in.
        _stand_alone()
