"""The variables of plug-ins' modules and classes. Each is `module:name` or `module:Class.name`.

An attribute may hold the same object as a variable. Its state then has only the variable's name,
so that the two stay one object, and a large constant is not saved for every owner.
"""

import inspect
import sys
from collections.abc import Iterable, Iterator
from enum import Enum
from types import ModuleType
from typing import Any

from flowbid_core.state.objects import rebuilt_by

_IMMUTABLE = int, float, str, bytes, tuple, frozenset, Enum, type(None)

names_by_id: dict[int, str] = {}
"""The variable that held each mutable object once the plug-ins were built."""

referred_to: set[str] = set()
"""The variables whose objects a loaded state holds."""


def classes_of(module: ModuleType) -> dict[str, type]:
    return {
        name: value
        for name, value in list(vars(module).items())
        if isinstance(value, type) and value.__module__ == module.__name__
    }


def of(modules: Iterable[ModuleType]) -> dict[str, Any]:
    found: dict[str, Any] = {}
    for module in modules:
        found.update(_held_by(module, f"{module.__name__}:"))
        for name, cls in classes_of(module).items():
            if not issubclass(cls, Enum):
                found.update(_held_by(cls, f"{module.__name__}:{name}."))
    return found


def note(found: dict[str, Any]) -> None:
    for variable, value in found.items():
        if not isinstance(value, _IMMUTABLE):
            names_by_id[id(value)] = variable


def name_of(value: object) -> str | None:
    """Return the variable that has held `value` from the start."""
    variable = names_by_id.get(id(value))
    return variable if variable and get(variable) is value else None


def get(variable: str) -> object:
    holder, name = _locate(variable)
    return getattr(holder, name, None)


def put(variable: str, value: object) -> None:
    holder, name = _locate(variable)
    setattr(holder, name, value)


def label(variable: str) -> str:
    """Leave out the module, whose name would tell the user nothing."""
    return variable.rpartition(":")[2]


def _locate(variable: str) -> tuple[object, str]:
    module_name, _, path = variable.partition(":")
    class_name, _, name = path.rpartition(".")
    module = sys.modules.get(module_name)
    return getattr(module, class_name, None) if class_name else module, name


def _held_by(holder: ModuleType | type, prefix: str) -> Iterator[tuple[str, Any]]:
    rebuilt = rebuilt_by(holder)
    for name, value in list(vars(holder).items()):
        is_code = inspect.isroutine(value) or isinstance(value, type | ModuleType)
        if not (is_code or name.startswith("__") or name in rebuilt):
            yield prefix + name, value
