"""From the saved form into a fresh object, which is walked alongside it.

What the fresh object has in the same place is changed in place if it can be, so that whoever else
holds it sees the change. It also supplies what was not saved.
"""

import contextlib
import inspect
import itertools
import sys
from enum import Enum
from types import FunctionType
from typing import Any

import msgspec

from flowbid_core.errors import InputError, describe
from flowbid_core.state import names, nodes, places
from flowbid_core.state.kinds import NAMED
from flowbid_core.state.shapes import is_asked, may_be_named, shape_of

_WAY_OUT = "give its class state_dict() and load_state_dict()"


def load(root: object, data: bytes, whole: bool = False) -> None:
    """Raise InputError, which names the attribute, if the state cannot be brought back.

    Globals are left as they are, unless `whole`.
    """
    loader = _Loader(root, whole)
    try:
        if loader.value(msgspec.msgpack.decode(data), root) is not root:
            raise _Refused("was of another class")
    except _Refused as refusal:
        raise InputError(f"{loader.place} {refusal}") from None
    except InputError:  # from a load_state_dict()
        raise
    except Exception as error:
        raise InputError(f"{loader.place} cannot be restored: {describe(error)}") from None


class _Refused(Exception):
    pass


class _Loader:
    def __init__(self, root: object, whole: bool) -> None:
        self._root = root
        self._whole = whole
        self._seen: list[Any] = []
        self._taken: dict[int, object] = {}
        self._met: set[type] = set()
        self._path: list[tuple[type, str]] = []

    @property
    def place(self) -> str:
        """Name the attribute that is being loaded, from the innermost class of a user's or ours."""
        path = self._path
        ours = [i for i, (cls, _) in enumerate(path) if names.is_users(cls.__module__)]
        inner = path[max(ours, default=0) :]
        holder = inner[0][0] if inner else type(self._root)
        # A global's name starts with its module's, which would tell the user nothing.
        return ".".join([holder.__name__, *(name for _, name in inner)]).rpartition(":")[2]

    def value(self, node: Any, fresh: Any) -> Any:
        if type(node) is not list:
            return node
        match node:
            case nodes.SEEN, number:
                return self._seen[number]
            case nodes.TUPLE, items:
                return tuple(self._each(items, fresh if type(fresh) is tuple else ()))
            case nodes.LIST, items:
                loaded = self._number(fresh if self._take(fresh, list) else [])
                loaded[:] = self._each(items, fresh if type(fresh) is list else ())
                return loaded
            case nodes.DICT, keys, values:
                return self._dict(keys, values, fresh)
            case nodes.OBJECT, name, attributes, contents:
                return self._object(self._class(name, type(fresh)), attributes, contents, fresh)
            case nodes.ASKED, name, state:
                return self._asked(name, state, fresh)
            case nodes.CLASS, name:
                if (cls := self._class(name, fresh)) is fresh or may_be_named(cls):
                    return cls
                raise _Refused(f"is the class {name}, which a file may not name")
            case nodes.MEMBER, name, value:
                return _member(self._class(name, type(fresh)), self.value(value, None))
            case nodes.FUNCTION, name, captured:
                return self._function(name, captured, fresh)
            case nodes.METHOD, name, instance:
                return _method(name, self.value(instance, getattr(fresh, "__self__", None)), fresh)
            case nodes.STATELESS, name:
                if names.of_class(type(fresh)) == name:
                    return fresh
                raise _Refused(f"is a {name} that the constructor did not make; {_WAY_OUT}")
            case nodes.GLOBAL, place if names.is_users(place.partition(":")[0]):
                if (found := names.find(place)) is not None and not inspect.isroutine(found):
                    places.HELD.add(place)
                    return found
            case nodes.LOST, why:
                raise _Refused(f"{why}; {_WAY_OUT}")
        raise _Refused("is damaged")

    def _each(self, items: list[Any], fresh: Any) -> list[Any]:
        return list(
            map(self.value, items, itertools.chain(fresh, itertools.repeat(None)), strict=False)
        )

    def _number(self, value: Any) -> Any:
        self._seen.append(value)
        return value

    def _take(self, fresh: object, cls: type) -> bool:
        """Claim `fresh` for changing in place, unless it serves elsewhere."""
        if type(fresh) is not cls or id(fresh) in self._taken:
            return False
        self._taken[id(fresh)] = fresh
        return True

    def _spare_constants(self, cls: type) -> None:
        """An attribute may start as a constant of its class or module, which must stay as it is."""
        for base in cls.__mro__:
            if base not in self._met and names.is_users(base.__module__):
                self._met.add(base)
                defaults = getattr(vars(base).get("__init__"), "__defaults__", None) or ()
                module = vars(sys.modules[base.__module__])
                constants = *module.values(), *vars(base).values(), *defaults
                self._taken.update(zip(map(id, constants), constants, strict=True))

    def _dict(self, keys: list[Any], values: list[Any], fresh: Any) -> dict[Any, Any]:
        before = dict(fresh) if type(fresh) is dict else {}
        loaded: dict[Any, Any] = self._number(fresh if self._take(fresh, dict) else {})
        keys = self._each(keys, ())
        values = self._each(values, map(before.get, keys))
        loaded.clear()
        loaded.update(zip(keys, values, strict=True))
        return loaded

    def _object(self, cls: type, attributes: dict[str, Any], contents: Any, fresh: Any) -> Any:
        if not (shape := shape_of(cls)):
            raise _Refused(f"is a {cls.__name__}, which a file may not ask for")
        kind, alike = shape.kind, type(fresh) is cls
        if shape.rebuilt and not alike:
            raise _Refused(f"is a {cls.__name__}, which has REBUILT, so a constructor must make it")
        before = shape.attributes(fresh) if alike else {}
        held = kind.contents(fresh) if alike else None
        if kind.build:
            instance = self._number(kind.build(cls, self.value(contents, held)))
        else:
            in_place = (fresh is self._root or not shape.frozen) and self._take(fresh, cls)
            instance = self._number(fresh if in_place else kind.blank(cls))
            kind.fill(instance, self.value(contents, held))
        if not self._whole:
            self._spare_constants(cls)
        loaded = {
            name: getattr(fresh, name)
            for name in shape.rebuilt
            if instance is not fresh and hasattr(fresh, name)
        }
        for name, node in attributes.items():
            self._path.append((cls, name))
            loaded[name] = self.value(node, before.get(name))
            self._path.pop()
        shape.replace(instance, loaded)
        return instance

    def _asked(self, name: str, state: Any, fresh: Any) -> Any:
        cls = type(fresh)
        if names.of_class(cls) != name or not is_asked(cls) or not self._take(fresh, cls):
            raise _Refused(f"has load_state_dict(), so a constructor must make it; {_WAY_OUT}")
        self._number(fresh)
        self._path.append((cls, "state_dict()"))
        fresh.load_state_dict(self.value(state, None))
        self._path.pop()
        return fresh

    def _class(self, name: str, fresh: object) -> type:
        alike = isinstance(fresh, type) and names.of_class(fresh) == name
        if not isinstance(cls := fresh if alike else NAMED.get(name) or names.find(name), type):
            raise _Refused(
                f"needs the class {name.partition(':')[2]}, "
                "which must be defined or imported at the top of the file"
            )
        return cls

    def _function(self, name: str, captured: Any, fresh: Any) -> Any:
        alike = callable(fresh) and hasattr(fresh, "__name__") and names.of_function(fresh) == name
        if captured is None and alike:
            return fresh
        if captured is None and names.may_be_chosen(name) and callable(found := names.find(name)):
            return found
        code = fresh.__code__ if alike else names.may_be_chosen(name) and names.find_code(name)
        if captured is None or not code:
            raise _Refused(f"is a function that the constructor did not put there; {_WAY_OUT}")
        held = (fresh.__closure__, fresh.__defaults__, fresh.__kwdefaults__) if alike else None
        closure, defaults, keywords = self.value(captured, held)
        if alike and list(map(id, closure or ())) == list(map(id, fresh.__closure__ or ())):
            function = fresh
        else:
            module = vars(sys.modules[name.partition(":")[0]])
            function = FunctionType(code, module, closure=closure)
        function.__defaults__, function.__kwdefaults__ = defaults, keywords
        return function


def _member(cls: type, value: object) -> Enum:
    if not issubclass(cls, Enum):
        raise _Refused("is damaged")
    for member in cls.__members__.values():
        if member._value_ == value:
            return member
    return cls(value)  # several flags at once


def _method(name: str, instance: object, fresh: Any) -> Any:
    alike = getattr(fresh, "__name__", None) == name and hasattr(fresh, "__self__")
    if alike and fresh.__self__ is instance:
        return fresh
    with contextlib.suppress(AttributeError):
        function = inspect.getattr_static(instance, name)
        if alike or (isinstance(function, FunctionType) and names.is_users(function.__module__)):
            return function.__get__(instance, type(instance))
    raise _Refused(f"is a method that the constructor did not put there; {_WAY_OUT}")
