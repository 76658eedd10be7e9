"""Living beside a user's `bidding.py` or `topology.py`, which have the names of our packages.

A script's folder comes first on Python's path. If it has such a file, the name is bound to our
package, and the user's own `import` statements are still given the user's file.
"""

import builtins
import importlib.util
import sys
from collections.abc import Mapping, Sequence
from importlib.machinery import ModuleSpec, PathFinder
from pathlib import Path
from types import ModuleType
from typing import Any

_HOME = Path(__file__).parent.parent
_NAMES = "bidding", "fl_nodes", "sdn_app", "topology"
_OURS = *_NAMES, "flowbid", "flowbid_core"


def bind_our_packages() -> None:
    specs = {name: importlib.util.find_spec(name) for name in _NAMES}
    theirs = {name: spec for name, spec in specs.items() if spec and not _is_ours(spec)}
    if theirs:
        imported = {name: sys.modules.pop(name) for name in theirs if name in sys.modules}
        shadowed = _Shadowed(theirs, imported)
        sys.meta_path.insert(0, shadowed)
        builtins.__import__ = shadowed.import_


def _is_ours(spec: ModuleSpec) -> bool:
    return spec.origin is not None and Path(spec.origin).parent.parent == _HOME


class _Shadowed:
    def __init__(self, specs: Mapping[str, ModuleSpec], imported: dict[str, ModuleType]) -> None:
        self._specs = specs
        self._imported = imported
        self._import = builtins.__import__

    def find_spec(self, name: str, path: object, target: object = None) -> ModuleSpec | None:
        return PathFinder.find_spec(name, [str(_HOME)]) if name in self._specs else None

    def import_(
        self,
        name: str,
        globals: Mapping[str, Any] | None = None,
        locals: Mapping[str, Any] | None = None,
        fromlist: Sequence[str] | None = (),
        level: int = 0,
    ) -> ModuleType:
        spec = self._specs.get(name) if level == 0 else None
        if spec and spec.origin and globals:
            package = str(globals.get("__name__")).partition(".")[0]
            if package not in _OURS:  # which also leaves out the user's file itself
                theirs = self._load(spec)
                if all(wanted == "*" or hasattr(theirs, wanted) for wanted in fromlist or ()):
                    return theirs
        return self._import(name, globals, locals, fromlist or (), level)

    def _load(self, spec: ModuleSpec) -> ModuleType:
        if spec.name not in self._imported:
            from flowbid_core.importing import import_file

            self._imported[spec.name] = import_file(Path(spec.origin or "").resolve())
        return self._imported[spec.name]
