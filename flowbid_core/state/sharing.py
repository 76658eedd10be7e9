"""Noticing state that hosts would share in one process, though each has its own in Mininet."""

import functools
import inspect
from collections import Counter
from collections.abc import Collection, Iterable, Iterator
from pathlib import Path
from types import FunctionType, ModuleType
from typing import Any

from flowbid_core.errors import RunError
from flowbid_core.imports import code_files, is_library
from flowbid_core.state import objects, variables
from flowbid_core.state.checksums import Checksummer
from flowbid_core.state.outside import plugin_modules


class SharedState:
    """`hosts` has the plug-in files of each host. Create it before their plug-ins are built."""

    def __init__(self, hosts: Iterable[Collection[Path]]) -> None:
        users = Counter[Path]()
        for files, count in Counter(map(frozenset, hosts)).items():
            for part in {part for file in files for part in code_files(file)}:
                users[part] += count
        self._files = {str(file) for file, count in users.items() if count > 1}
        self._at_first: dict[str, dict[str, int]] = {}  # by module
        self.check()

    def check(self) -> None:
        """Raise RunError, which names the variable, if one has changed."""
        if not self._files:
            return
        for module in plugin_modules():
            if module.__file__ in self._files:
                self._check(module)

    def _check(self, module: ModuleType) -> None:
        values = variables.of([module]) | dict(_held_by_functions(module))
        now = {variable: _IgnoringCaches.checksum(value) for variable, value in values.items()}
        at_first = self._at_first.setdefault(module.__name__, now)
        for variable, checksum in now.items():
            if at_first.get(variable) != checksum:
                raise RunError(
                    f"{variables.label(variable)} in {module.__file__} has changed. Hosts share "
                    "it in the simulator and not in Mininet, so their results would differ. "
                    "Keep it on self, or if it is only a cache, name it in REBUILT"
                )


def _held_by_functions(module: ModuleType) -> Iterator[tuple[str, object]]:
    """Yield what each function keeps between calls: its defaults, closure and attributes."""
    holders: list[ModuleType | type] = [module, *variables.classes_of(module).values()]
    for holder in holders:
        for name, member in list(vars(holder).items()):
            f = member.__func__ if isinstance(member, staticmethod | classmethod) else member
            if not isinstance(f, FunctionType) or f.__module__ != module.__name__:
                continue
            if name not in objects.rebuilt_by(holder):
                held = f.__defaults__, f.__kwdefaults__, f.__closure__, vars(f)
                yield f"{module.__name__}:what {f.__qualname__}() keeps", held


class _IgnoringCaches(Checksummer):
    """Leaves out the attributes that merely reading a value may change."""

    def reduce(self, value: Any) -> Any:
        reduced = list(super().reduce(value))
        if len(reduced) > 2 and (reduced[2] is None or isinstance(reduced[2], dict)):
            attributes = (reduced[2] or {}).items()
            reduced[2] = {name: x for name, x in attributes if not _is_cache(type(value), name)}
        return tuple(reduced)


def _is_cache(cls: type, name: object) -> bool:
    if isinstance(inspect.getattr_static(cls, str(name), None), functools.cached_property):
        return True
    return "cache" in str(name) and is_library(cls.__module__)
