"""The state that plug-ins keep outside their instances: in modules and classes.

It belongs to a process, so the simulator saves it once, and Mininet for each host.
"""

import io
import sys
from collections.abc import Iterator
from types import ModuleType, SimpleNamespace
from typing import Any, NamedTuple

from flowbid_core.errors import InputError
from flowbid_core.imports import PLUGIN_PREFIX
from flowbid_core.state import objects, variables
from flowbid_core.state.checksums import checksum
from flowbid_core.state.saving import dump, load


class Outside:
    """Create it once the plug-ins are built. Only what has changed since then is saved."""

    def __init__(self) -> None:
        self._modules = plugin_modules()
        found = variables.of(self._modules)
        self._at_first = {variable: checksum(value) for variable, value in found.items()}
        variables.note(found)

    @staticmethod
    def key(host: str) -> str:
        """Return the name under which it is saved for the process of `host`."""
        return f"{host}/outside"

    def dump(self) -> bytes:
        changed = {
            variable: value
            for variable, value in variables.of(self._modules).items()
            if _may_change_unseen(value) or checksum(value) != self._at_first.get(variable)
        }
        if not changed:
            return b""
        saved = _saved_form(changed)
        copied = {name for name, value in vars(saved).items() if not isinstance(value, _Contents)}
        return dump(saved, copied)

    def load(self, data: bytes | None) -> None:
        """Call it after the agents are loaded. Raise InputError as `state.load` does."""
        if not data:
            return
        before = variables.of(self._modules)
        loaded = _saved_form(before)
        load(loaded, data)
        for variable, value in vars(loaded).items():
            if isinstance(value, _Contents):
                objects.refill(before[variable], value.contents)
            elif variable in variables.referred_to and value is not before[variable]:
                raise InputError(
                    f"{variables.label(variable)} is both a global and a plug-in's attribute, "
                    "and has changed; keep it in the attribute alone"
                )
            else:
                variables.put(variable, value)


def plugin_modules() -> list[ModuleType]:
    """Return the plug-ins' files, and those beside them that they have imported."""
    own = (module for name, module in list(sys.modules.items()) if name.startswith(PLUGIN_PREFIX))
    return [module for module in own if getattr(module, "__file__", None)]


class _Contents(NamedTuple):
    """What a variable's first object holds now. It is loaded in place, as others may hold it."""

    contents: Any


def _saved_form(values: dict[str, Any]) -> SimpleNamespace:
    saved = SimpleNamespace()
    for variable, value in values.items():
        in_place = variables.name_of(value) == variable and objects.can_refill(value)
        setattr(saved, variable, _Contents(objects.contents(value)) if in_place else value)
    return saved


def _may_change_unseen(value: object) -> bool:
    """An iterator that cannot be pickled has a constant checksum, but `load` must refuse it."""
    return isinstance(value, Iterator) and not isinstance(value, io.IOBase)
