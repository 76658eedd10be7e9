"""Which code is a user's, and the files that make up a plug-in, found without running it."""

import ast
import os
import sys
from collections.abc import Iterator
from pathlib import Path

from flowbid_core import PACKAGES

PLUGIN_PREFIX = "flowbid_plugin_"
"""How the name of a plug-in's module starts."""

PROJECT_FILE = "pyproject.toml"

_IMPORTERS = {"import_module", "__import__", "spec_from_file_location", "run_path", "run_module"}


def is_installed(file: str) -> bool:
    return "site-packages" in file or "dist-packages" in file


def is_library(module: str) -> bool:
    """Whether an imported module is Python's or an installed package's, other than flowbid's."""
    package = module.partition(".")[0]
    if package in PACKAGES or package.startswith(PLUGIN_PREFIX):
        return False
    file = getattr(sys.modules.get(module), "__file__", None) or ""
    return package in sys.stdlib_module_names or is_installed(file)


def is_code(file: Path) -> bool:
    return file.suffix.lower() == ".py" or file.name == PROJECT_FILE


def code_files(file: Path) -> list[Path]:
    """Return a plug-in's file, and the modules in its folder that it may import, however late.

    For a project's pyproject.toml, these are all of its modules and packages.
    """
    if file.name == PROJECT_FILE:
        return sorted([file, *_modules_under(file.parent)])
    found: set[Path] = set()
    pending = [file]
    while pending:
        if (path := pending.pop()) not in found:
            found.add(path)
            pending += filter(os.path.isfile, _imported(path, file.parent))
    return sorted(found)


def _modules_under(folder: Path) -> Iterator[Path]:
    """A folder with no module of its own is data or an environment, and may be huge."""
    yield from folder.glob("*.py")
    for inner in folder.iterdir():
        if inner.name.isidentifier() and inner.is_dir() and any(inner.glob("*.py")):
            yield from inner.rglob("*.py")


def _imported(path: Path, home: Path) -> Iterator[Path]:
    try:
        nodes = ast.walk(ast.parse(path.read_bytes()))
    except OSError, SyntaxError, ValueError:  # which a run will report, if it imports this file
        return
    for node in nodes:
        if isinstance(node, ast.Import | ast.ImportFrom):
            yield from _named_by(node, path, home)
        elif getattr(node, "attr", getattr(node, "id", None)) in _IMPORTERS:  # so it may be any
            yield from home.glob("*.py")
            for marker in home.glob("*/__init__.py"):
                yield from marker.parent.rglob("*.py")


def _named_by(node: ast.Import | ast.ImportFrom, path: Path, home: Path) -> Iterator[Path]:
    start = home
    package = ""
    if isinstance(node, ast.ImportFrom):
        package = node.module or ""
        start = path.parents[min(node.level, len(path.parents)) - 1] if node.level else home
    for alias in node.names:
        place = start
        for part in filter(None, f"{package}.{alias.name}".split(".")):
            place /= part
            yield from (place.with_suffix(".py"), place / "__init__.py")
