"""The state that plug-ins keep outside their instances: in modules and classes.

It belongs to a process, so the simulator saves it once, and Mininet for each host.
"""

import inspect
import io
import sys
from collections.abc import Iterable, Iterator
from enum import Enum
from types import ModuleType
from typing import Any

from flowbid_core.errors import InputError
from flowbid_core.state import names, places
from flowbid_core.state.dumping import checksum, dump
from flowbid_core.state.loading import load


class Outside:
    """Create it once the plug-ins are built. Only what has changed since then is saved."""

    def __init__(self) -> None:
        self._modules = plugin_modules()
        found = dict(variables(self._modules))
        self._at_first = {place: checksum(value) for place, value in found.items()}
        places.note(found)

    @staticmethod
    def key(host: str) -> str:
        """Return the name under which it is kept for the process of `host`."""
        return f"{host}/outside"

    def dump(self) -> bytes:
        if not self._modules:
            return b""
        changed = {
            place: value
            for place, value in variables(self._modules)
            if _is_used_up(value) or checksum(value) != self._at_first.get(place)
        }
        return dump(_Variables(changed), whole=True)

    def load(self, data: bytes | None) -> None:
        """Call it after the agents are loaded. Raise InputError as `state.load` does."""
        if not data:
            return
        before = dict(variables(self._modules))
        loaded = _Variables(before)
        load(loaded, data, whole=True)
        for place, value in vars(loaded).items():
            if place.partition(":")[0] not in (module.__name__ for module in self._modules):
                raise InputError(f"{place} is not a plug-in's")
            if place in places.HELD and value is not before[place]:
                raise InputError(
                    f"{place.partition(':')[2]} is both a global and a plug-in's attribute, "
                    "and has changed; keep it in the attribute alone"
                )
            places.put(place, value)


class _Variables:
    def __init__(self, values: dict[str, Any]) -> None:
        vars(self).update(values)


def _is_used_up(value: object) -> bool:
    """An iterator changes unseen, so it counts as changed, and `load` refuses it by name."""
    return isinstance(value, Iterator) and not isinstance(value, io.IOBase)


def plugin_modules() -> list[ModuleType]:
    """Return the plug-ins' files, and those beside them that they have imported."""
    own = (module for name, module in list(sys.modules.items()) if name.startswith(names.PLUGIN))
    return [module for module in own if getattr(module, "__file__", None)]


def variables(modules: Iterable[ModuleType]) -> Iterator[tuple[str, Any]]:
    """Yield those of the modules and of their classes, as `module:name` or `module:Class.name`."""
    for module in modules:
        yield from _variables_of(module, f"{module.__name__}:")
        for name, cls in list(vars(module).items()):
            if (
                isinstance(cls, type)
                and cls.__module__ == module.__name__
                and not issubclass(cls, Enum)
            ):
                yield from _variables_of(cls, f"{module.__name__}:{name}.")


def _variables_of(holder: ModuleType | type, prefix: str) -> Iterator[tuple[str, Any]]:
    rebuilt = names.rebuilt_by(holder)
    for name, value in list(vars(holder).items()):
        is_code = inspect.isroutine(value) or isinstance(value, type | ModuleType)
        if not (is_code or name.startswith("__") or name in rebuilt):
            yield prefix + name, value
