"""Importing a user's project: a folder with a pyproject.toml, whose modules import by name.

Its modules may keep caches that hold for one setting alone, such as the number of owners. So each
variant gets its own copy of them. They are not plug-in files: their variables are neither watched
nor saved.
"""

import importlib
import sys
from collections.abc import Hashable, Sequence
from pathlib import Path
from types import ModuleType

from flowbid_core.imports import PLUGIN_PREFIX, code_files

_MOST_VARIANTS = 8  # each may hold a data set, and a sweep may have many

_imported: dict[tuple[Path, Hashable], list[ModuleType]] = {}
_sources: dict[Path, dict[Path, bytes]] = {}


def import_project(pyproject: Path, names: Sequence[str], variant: Hashable) -> list[ModuleType]:
    """Return these modules of the project, the same ones for as long as `variant` is the same."""
    key = pyproject, variant
    if key not in _imported:
        _unload()
        _sources[pyproject] = _read(pyproject)
        sys.path.insert(0, str(pyproject.parent))
        importlib.invalidate_caches()
        _imported[key] = [importlib.import_module(name) for name in names]
        if len(_imported) > _MOST_VARIANTS:
            del _imported[next(iter(_imported))]
    return _imported[key]


def forget_edited() -> None:
    """Have every project imported anew if a file has changed, as it may in a notebook."""
    if any(_read(pyproject) != sources for pyproject, sources in _sources.items()):
        _unload()
        _imported.clear()
        _sources.clear()


def _unload() -> None:
    """Free the names of the projects' modules, as two projects may use the same."""
    files = {str(file) for sources in _sources.values() for file in sources}
    own = [name for name, module in list(sys.modules.items()) if _file_of(module) in files]
    tops = {name.partition(".")[0] for name in own}
    # The user's script and plug-ins may lie in the same folder.
    packages = {top for top in tops if not top.startswith(("__", PLUGIN_PREFIX))}
    for name in [name for name in sys.modules if name.partition(".")[0] in packages]:
        del sys.modules[name]
    folders = {str(pyproject.parent) for pyproject in _sources}
    sys.path[:] = [folder for folder in sys.path if folder not in folders]


def _file_of(module: object) -> str | None:
    return getattr(module, "__dict__", {}).get("__file__")  # asking would load a lazy module


def _read(pyproject: Path) -> dict[Path, bytes]:
    return {file: file.read_bytes() for file in code_files(pyproject) if file.is_file()}
