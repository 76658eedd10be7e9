"""What an object's state consists of, what it refers to, and how to change it in place."""

import collections
import contextlib
import functools
import gc
import random
from collections.abc import Callable, Iterable, Iterator
from types import FunctionType, ModuleType
from typing import Any, NamedTuple

_SCALARS = frozenset({type(None), bool, int, float, str, bytes})
_UPDATED = dict, set, collections.Counter, collections.defaultdict, collections.OrderedDict
_EXTENDED = list, bytearray, collections.deque


def per_class[T](function: Callable[[type], T]) -> Callable[[type], T]:
    """functools.cache, whose annotations take no class for hashable."""
    return functools.cache(function)


def rebuilt_by(holder: ModuleType | type) -> tuple[str, ...]:
    """Return the names in this module's or class's own `REBUILT`."""
    rebuilt = vars(holder).get("REBUILT", ())
    return (rebuilt,) if isinstance(rebuilt, str) else tuple(rebuilt)


@per_class
def rebuilt_attributes(cls: type) -> frozenset[str]:
    return frozenset(name for base in cls.__mro__ for name in rebuilt_by(base))


@per_class
def has_state_dict(cls: type) -> bool:
    """Whether a class says what its state is. torch's own answers leave out plain attributes."""
    if not (hasattr(cls, "state_dict") and hasattr(cls, "load_state_dict")):
        return False
    return not getattr(cls.state_dict, "__module__", "").startswith("torch.")


@per_class
def needs_constructor(cls: type) -> bool:
    """Whether a part of an instance is not saved, so that only a constructed one can be loaded."""
    return has_state_dict(cls) or bool(rebuilt_attributes(cls))


def attributes(instance: object) -> dict[str, Any]:
    """Return those that are saved, from `__dict__` and from slots."""
    state: Any = object.__getstate__(instance)
    found = (state[0] or {}) | state[1] if isinstance(state, tuple) else state or {}
    rebuilt = rebuilt_attributes(type(instance))
    return {name: value for name, value in found.items() if name not in rebuilt}


def replace_attributes(instance: object, saved: dict[str, Any]) -> None:
    for name in attributes(instance).keys() - saved.keys():
        object.__delattr__(instance, name)
    for name, value in saved.items():
        object.__setattr__(instance, name, value)


def state_of(instance: Any) -> Any:
    return instance.state_dict() if has_state_dict(type(instance)) else attributes(instance)


class Reference(NamedTuple):
    """How `walk` came to `value`: by `key` from the value of `parent`."""

    value: object
    key: object = None
    parent: Reference | None = None

    def steps(self) -> list[tuple[object, object]]:
        """Return each holder and key on the way from the root."""
        steps, reference = [], self
        while reference.parent:
            steps.append((reference.parent.value, reference.key))
            reference = reference.parent
        return steps[::-1]


def walk(root: object, is_skipped: Callable[[object], object]) -> Iterator[Reference]:
    """Yield all that `root` reaches, depth first, without entering what `is_skipped`."""
    seen, pending = set(), [Reference(root)]
    while pending:
        reference = pending.pop()
        if id(reference.value) in seen:
            continue
        seen.add(id(reference.value))
        yield reference
        found = [
            Reference(value, key, reference)
            for key, value in referents(reference.value)
            if type(value) not in _SCALARS and not is_skipped(value)
        ]
        pending += reversed(found)


def referents(value: object) -> Iterable[tuple[object, object]]:
    """Return what `value` holds directly, by key, index or attribute name."""
    match value:
        case dict():
            return value.items()
        case list() | tuple() | collections.deque():
            return enumerate(value)
        case type() | ModuleType():
            return ()
        case FunctionType():  # but not its globals
            return enumerate((value.__closure__, value.__defaults__, value.__kwdefaults__))
    if has_state_dict(type(value)):
        return ()
    if needs_constructor(type(value)):
        return attributes(value).items()
    with contextlib.suppress(TypeError):  # from a type that is written in C
        if named := attributes(value):
            return named.items()
    return enumerate(gc.get_referents(value))


def can_refill(value: object) -> bool:
    """Whether `contents` holds all of a value: a container, or an instance of a plain class."""
    cls: Any = type(value)
    if cls in (*_UPDATED, *_EXTENDED, random.Random):
        return True
    has_own_form = cls.__reduce__ is not object.__reduce__ or hasattr(cls, "__slots__")
    is_plain = cls.__new__ is object.__new__ and hasattr(value, "__dict__") and not has_own_form
    return is_plain and not needs_constructor(cls)


def contents(value: Any) -> Any:
    if isinstance(value, dict):
        return dict(value)
    if type(value) in (set, *_EXTENDED):
        return list(value)
    return value.__getstate__()


def refill(value: Any, saved: Any) -> None:
    """Give a value the `contents` of another, so that all who hold it see the change."""
    if type(value) in _UPDATED:
        value.clear()
        value.update(saved)
    elif type(value) in _EXTENDED:
        value.clear()
        value.extend(saved)
    elif hasattr(value, "__setstate__"):
        value.__setstate__(saved)
    else:
        replace_attributes(value, saved or {})
