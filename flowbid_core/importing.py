"""Importing a user's file, and the files beside it.

Each folder is a package under a name of its own, so two folders may both have a `utils.py`, and
neither shadows what is installed. Its modules' `import` statements look there for any name that is
not installed. Source is compiled each time, as cached bytecode misses an edit within one second.
"""

import builtins
import hashlib
import importlib
import importlib.util
import sys
from collections.abc import Mapping, Sequence
from importlib.machinery import ModuleSpec, PathFinder, SourceFileLoader
from pathlib import Path
from types import CodeType, ModuleType
from typing import Any

from flowbid_core import PACKAGES, projects, randomness, seeds
from flowbid_core.imports import PLUGIN_PREFIX, is_installed

_folders: dict[str, Path] = {}  # by their packages' names
_digests: dict[Path, bytes] = {}  # of each file, as it was imported


def import_file(path: Path) -> ModuleType:
    """`path` is absolute. A file is run once, unless it is forgotten."""
    package = _package_of(path.parent)
    is_plain = path.suffix == ".py" and path.stem.isidentifier()
    name = f"{package}.{path.stem if is_plain else _tag(path.name)}"
    if name not in sys.modules:
        loader = _Loader(name, str(path))
        spec = importlib.util.spec_from_loader(name, loader, is_package=False)
        assert spec
        module = importlib.util.module_from_spec(spec)
        sys.modules[name] = module
        try:
            loader.exec_module(module)
        except BaseException:
            del sys.modules[name]
            raise
    return sys.modules[name]


def forget_edited() -> None:
    """Have each folder imported anew in which a file has changed, as it may in a notebook."""
    projects.forget_edited()
    edited = [file for file, digest in _digests.items() if _digest_of(file) != digest]
    for package, folder in _folders.items():
        if any(file.is_relative_to(folder) for file in edited):
            for name, module in list(sys.modules.items()):
                if getattr(module, "__name__", "").startswith(f"{package}."):
                    del sys.modules[name]
            sys.modules[package] = _empty_package(package, folder)
    for file in edited:
        del _digests[file]
    importlib.invalidate_caches()


def plugin_builtins() -> dict[str, Any]:
    """Return Python's built-in names, with an `import` that also finds a plug-in's neighbours."""
    return vars(builtins) | {"__import__": _import}


class _Loader(SourceFileLoader):
    def get_code(self, fullname: str | None) -> CodeType:
        source = self.get_data(self.path)
        _digests[Path(self.path)] = hashlib.sha256(source).digest()
        return self.source_to_code(source, self.path)

    def exec_module(self, module: ModuleType) -> None:
        vars(module)["__builtins__"] = plugin_builtins()
        # Several processes import it, and each must get the same.
        with randomness.preserved(), randomness.seeded(seeds.derive(0, Path(self.path).name)):
            super().exec_module(module)


class _OwnFinder:
    """Asked first, for the modules within those packages."""

    def find_spec(self, name: str, path: Sequence[str] | None, target: Any = None) -> Any:
        spec = PathFinder.find_spec(name, path) if name.startswith(PLUGIN_PREFIX) else None
        if spec and spec.origin and isinstance(spec.loader, SourceFileLoader):
            spec.loader = _Loader(name, spec.origin)
        return spec


class _NeighbourFinder:
    """Asked last, for a neighbour that is named by other code, such as pickle or importlib."""

    def find_spec(self, name: str, path: Sequence[str] | None, target: Any = None) -> Any:
        homes = [] if path else [package for package in _folders if _find(package, name)]
        if len(homes) > 1:
            folders = " and ".join(str(_folders[package]) for package in homes)
            raise ImportError(f"{folders} each have {name}; rename one, or use `import {name}`")
        return ModuleSpec(name, self, loader_state=f"{homes[0]}.{name}") if homes else None  # type: ignore[arg-type]

    def create_module(self, spec: ModuleSpec) -> None:
        return None

    def exec_module(self, module: ModuleType) -> None:
        assert module.__spec__
        sys.modules[module.__name__] = importlib.import_module(module.__spec__.loader_state)


def _import(
    name: str,
    globals: Mapping[str, Any] | None = None,
    locals: Mapping[str, Any] | None = None,
    fromlist: Sequence[str] = (),
    level: int = 0,
) -> ModuleType:
    top = name.partition(".")[0]
    package = (globals or {}).get("__name__", "").partition(".")[0]
    if level == 0 and package in _folders and _is_neighbour(package, top):
        module = importlib.__import__(f"{package}.{name}", fromlist=fromlist)
        return module if fromlist else sys.modules[f"{package}.{top}"]
    had_torch = "torch" in sys.modules
    module = importlib.__import__(name, globals, locals, fromlist, level)
    if not had_torch:
        randomness.seed_torch()
    return module


def _is_neighbour(package: str, name: str) -> bool:
    """What is installed comes first, but not what lies in some other folder of the user's."""
    if name in PACKAGES or name in sys.stdlib_module_names or not (own := _find(package, name)):
        return False
    others = (f for f in sys.meta_path if not isinstance(f, _NeighbourFinder))
    specs = (finder.find_spec(name, None) for finder in others)
    other_spec = next((spec for spec in specs if spec), None)
    if not (other_spec and other_spec.origin):
        return bool(own.origin or not other_spec)
    return bool(own.origin) and not is_installed(other_spec.origin)


def _find(package: str, name: str) -> ModuleSpec | None:
    return PathFinder.find_spec(name, [str(_folders[package])])


def _package_of(folder: Path) -> str:
    package = f"{PLUGIN_PREFIX}{_tag(str(folder))}"
    if package not in _folders:
        if not _folders:
            sys.meta_path[:] = _OwnFinder(), *sys.meta_path, _NeighbourFinder()
        _folders[package] = folder
        sys.modules[package] = _empty_package(package, folder)
        for name, module in list(sys.modules.items()):  # a plain name may now have two meanings
            is_alias = name.isidentifier() and name not in _folders
            if is_alias and getattr(module, "__name__", "").startswith(PLUGIN_PREFIX):
                del sys.modules[name]
    return package


def _empty_package(name: str, folder: Path) -> ModuleType:
    spec = ModuleSpec(name, None, is_package=True)
    spec.submodule_search_locations = [str(folder)]
    return importlib.util.module_from_spec(spec)


def _tag(text: str) -> str:
    return f"{seeds.derive(0, text):x}"


def _digest_of(file: Path) -> bytes | None:
    return hashlib.sha256(file.read_bytes()).digest() if file.is_file() else None
