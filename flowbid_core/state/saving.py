"""From an object to its saved state, and back. `dump` runs for every owner in every round.

Most objects are pickled, and loaded as new ones. The root and each object that needs its
constructor are loaded in place instead. The pickle has only the path from the root to such an
object, and its state follows as a further pickle.
"""

import io
import os
import pickle
import sys
from collections.abc import Container, Sequence
from types import FunctionType
from typing import Any

from flowbid_core import PACKAGES
from flowbid_core.errors import InputError, describe
from flowbid_core.imports import is_library
from flowbid_core.state import objects, pickling, variables
from flowbid_core.state.checksums import checksum

_ADVICE = "give its class state_dict() and load_state_dict()"


def dump(root: object, copied: Container[str] = ()) -> bytes:
    """Never fails: if something cannot be saved, the result makes `load` say what.

    `root` may be a list of roots. Of a plug-in's variable only the name is saved, unless it is
    among `copied`.
    """
    stream = io.BytesIO()
    pickler = _StatePickler(stream, _roots(root), copied)
    try:
        pickler.dump_all()
    except Exception as error:
        # With the checksum, two states that differ still give different bytes.
        return pickle.dumps((None, (pickler.explain(error), checksum(root))))
    return stream.getvalue()


def load(root: object, data: bytes) -> None:
    """Raise InputError, which names the attribute, if the state cannot be brought back."""
    if sys.platform == "linux" and os.getuid() == 0 and os.geteuid() != 0:
        raise InputError("a saved state is not loaded by a process that can become root again")
    stream, loaded = io.BytesIO(data), []
    unpickler = _StateUnpickler(stream, _roots(root))
    instance = root
    try:
        while stream.tell() < len(data):
            loaded.append(unpickler.load())
        # Only now, as the paths lead through the objects as they were constructed.
        for instance, state in reversed(loaded):
            if instance is None:
                raise InputError(state[0])
            _restore(instance, state)
    except InputError:
        raise
    except Exception as error:
        name = type(instance).__name__
        raise InputError(f"{name} cannot be restored: {describe(error)}") from None


_is_importable_class = objects.per_class(pickling.is_importable)


@objects.per_class
def _is_agent_part(cls: type) -> bool:
    """Whether this is a class of flowbid's own that is saved by its attributes."""
    return cls.__module__.partition(".")[0] in PACKAGES and not objects.has_state_dict(cls)


def _roots(root: object) -> list[object]:
    return root if isinstance(root, list) else [root]


class _StatePickler(pickling.Pickler):
    def __init__(self, stream: io.BytesIO, roots: list[object], copied: Container[str]) -> None:
        def variable_of(value: object) -> str | None:
            variable = variables.name_of(value)
            return None if variable is None or variable in copied else variable

        super().__init__(stream)
        self._pending = list(roots)
        self._paths: dict[int, list[object]] = {id(root): [i] for i, root in enumerate(roots)}
        self._walk = objects.walk(roots, is_skipped=variable_of)
        self._references: dict[int, objects.Reference] = {}
        if variables.names_by_id:  # pickle calls this for every value, even a number
            self.persistent_id = variable_of

    def dump_all(self) -> None:
        while self._pending:
            self._current = instance = self._pending.pop()
            state = objects.state_of(instance)
            if _is_agent_part(type(instance)):
                self._note_parts(self._paths[id(instance)], state)
            self.dump((instance, state))

    def reducer_override(self, value: Any) -> Any:
        cls = type(value)
        if path := self._paths.get(id(value)):
            return _constructed, (path, cls.__name__)
        if value is _constructed or (isinstance(value, type) and _is_importable_class(value)):
            return NotImplemented
        self.last = value
        if objects.needs_constructor(cls):
            if not (reference := self._reference_to(value)):
                raise TypeError(f"a {cls.__name__} must be made by a constructor")
            self._pending.append(value)
            path = self._paths[id(value)] = [key for _, key in reference.steps()]
            return _constructed, (path, cls.__name__)
        if cls is FunctionType and not pickling.is_importable(value):
            return pickling.reduce_function(value) or super().reducer_override(value)
        return super().reducer_override(value)

    def _note_parts(self, path: list[object], attributes: dict[str, Any]) -> None:
        """An agent's parts stay where it put them, which spares a walk through its plug-ins."""
        for name, value in attributes.items():
            if objects.needs_constructor(type(value)) and id(value) not in self._paths:
                self._pending.append(value)
                self._paths[id(value)] = [*path, name]

    def explain(self, error: Exception) -> str:
        """Say what could not be saved."""
        current = type(self._current)
        if objects.has_state_dict(current):
            return f"{current.__name__}.state_dict() could not be saved: {describe(error)}"
        is_too_deep = isinstance(error.__cause__, RecursionError)
        reference = None if is_too_deep else self._reference_to(self.last)
        if not (reference and (steps := reference.steps()[1:])):
            return f"{current.__name__} could not be saved: {describe(error)}; {_ADVICE}"
        culprit = type(self.last).__name__
        return f"{_describe_place(steps)} a {culprit}, which cannot be saved; {_ADVICE}"

    def _reference_to(self, value: object) -> objects.Reference | None:
        """The walk goes only as far as it must."""
        while id(value) not in self._references and (reference := next(self._walk, None)):
            self._references[id(reference.value)] = reference
        return self._references.get(id(value))


def _describe_place(steps: Sequence[tuple[object, object]]) -> str:
    """Name the last attribute on the way that is not a library's, as `Class.name is` or `holds`."""
    own = [i for i, (holder, _) in enumerate(steps) if not is_library(type(holder).__module__)]
    last = max(own, default=0)
    holder, key = steps[last]
    name = variables.label(f"{type(holder).__name__}.{key}")
    return f"{name} is" if last == len(steps) - 1 else f"{name} holds"


def _constructed(path: Sequence[object], class_name: str) -> None:
    """Stands in the pickle for `_StateUnpickler._constructed`."""


class _StateUnpickler(pickle.Unpickler):
    def __init__(self, stream: io.BytesIO, roots: list[object]) -> None:
        super().__init__(stream)
        self._roots = roots
        self._used: set[int] = set()

    def find_class(self, module: str, name: str) -> Any:
        if (module, name) == (__name__, _constructed.__name__):
            return self._constructed
        return super().find_class(module, name)

    def persistent_load(self, variable: str) -> object:
        if (value := variables.get(variable)) is None:
            raise InputError(f"{variables.label(variable)} is not there when the run begins")
        variables.referred_to.add(variable)
        return value

    def _constructed(self, path: Sequence[object], class_name: str) -> object:
        found: object = self._roots
        for key in path:
            found = dict(objects.referents(found)).get(key)
        if type(found).__name__ != class_name or id(found) in self._used:
            name = variables.label(".".join(map(str, path[1:])))
            raise InputError(
                f"the {class_name} in {name} has REBUILT or load_state_dict(), "
                "so a constructor must put it there"
            )
        self._used.add(id(found))
        return found


def _restore(instance: Any, state: Any) -> None:
    cls = type(instance)
    if objects.has_state_dict(cls):
        instance.load_state_dict(state)
        return
    # An agent's rebuilt attributes hold nothing that is pickled, and are too large to search.
    if not _is_agent_part(cls):
        state |= _refill_shared(instance, state)
    objects.replace_attributes(instance, state)


def _refill_shared(instance: object, state: dict[str, Any]) -> dict[str, Any]:
    """Load in place each attribute that a rebuilt one holds too, and return those attributes."""
    cls = type(instance)
    rebuilt = [getattr(instance, name, None) for name in objects.rebuilt_attributes(cls)]
    held = {id(reference.value) for reference in objects.walk(rebuilt, lambda x: x is instance)}
    shared = {}
    for name, value in objects.attributes(instance).items():
        if id(value) not in held or name not in state or state[name] is value:
            continue
        if type(value) is type(state[name]) and objects.can_refill(value):
            objects.refill(value, objects.contents(state[name]))
        elif checksum(value) != checksum(state[name]):
            raise InputError(
                f"{cls.__name__}.{name} has changed, and an attribute in REBUILT holds it too; "
                f"{_ADVICE}"
            )
        shared[name] = value
    return shared
