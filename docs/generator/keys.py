"""The settings models as a tree of keys, each with the ways in which its value may be written."""

import sys
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from pathlib import Path
from types import NoneType, UnionType
from typing import Annotated, Any, Literal, Union, get_args, get_origin

from pydantic import BeforeValidator, TypeAdapter
from pydantic.fields import FieldInfo

from docs.generator.meanings import Manual, Row
from flowbid.scenario.model import Scenario
from flowbid_core import plugins, settings, units
from topology import link_settings
from topology import settings as layout
from topology.sources.generators import GENERATORS

_SCALARS = {
    bool: "boolean",
    int: "integer",
    float: "number",
    str: "text",
    Path: "path",
    NoneType: "null",
}
_BOUNDS = "gt", "ge", "lt", "le"


@dataclass(frozen=True)
class Form:
    """One way to write a value. A list, a range or a map holds `items`, and a section `keys`."""

    kind: str
    bounds: dict[str, float] = field(default_factory=dict)
    names: tuple[object, ...] = ()
    items: tuple[Form, ...] = ()
    keys: tuple[Key, ...] = ()


@dataclass(frozen=True)
class Key:
    path: str
    name: str
    forms: tuple[Form, ...]
    required: bool
    default: object
    row: Row | None


def of_scenario(manual: Manual) -> Form:
    return _Reader(manual).section(Scenario, "")


def _parsers(annotation: object) -> Iterator[object]:
    for part in get_args(annotation):
        yield from [part.func] if isinstance(part, BeforeValidator) else _parsers(part)


def _parser_of(alias: object) -> object:
    return next(_parsers(alias))


# A type says what a value becomes. Only the function that parses it knows how it is written.
_PARSED = {
    _parser_of(units.Bandwidth): "bandwidth",
    _parser_of(layout.Rates): "bandwidth",
    _parser_of(units.Duration): "duration",
    _parser_of(units.Loss): "loss",
    _parser_of(link_settings.Delay): "delay",
    _parser_of(link_settings.Ends): "ends",
    _parser_of(layout.TopologySpec): "topology",
    _parser_of(plugins.PluginSpec): "plug-in",
    _parser_of(settings.Span): "range",
    _parser_of(settings.Several): "list",
}


@dataclass(frozen=True)
class _Reader:
    manual: Manual
    forward: bool = False

    def section(self, model: type[settings.Section], prefix: str) -> Form:
        kind = model.model_fields.get("kind")
        reader = replace(self, forward=True) if kind and kind.default == "forward" else self
        keys = (reader._key(prefix, *item) for item in model.model_fields.items())
        return Form("section", names=(model.__name__,), keys=tuple(keys))

    def _key(self, prefix: str, name: str, info: FieldInfo) -> Key:
        name = name.removesuffix("_")  # as in from_
        annotation, path, default = info.rebuild_annotation(), prefix + name, None
        forms = tuple(self._forms(annotation, path))
        if not info.is_required():
            value = info.get_default(call_default_factory=True)
            default = _briefly(TypeAdapter(annotation).dump_python(value, mode="json"))
        if forms[0].kind == "plug-in" and default == {}:
            default = forms[0].names[0]
        row = self.manual.find(path, self.forward)
        return Key(path, name, forms, info.is_required(), default, row)

    def _forms(self, annotation: Any, path: str, *notes: object) -> Iterator[Form]:
        origin, parts = get_origin(annotation), get_args(annotation)
        parsers = [note.func for note in notes if isinstance(note, BeforeValidator)]
        if origin is Annotated:
            more = (x for note in parts[1:] for x in getattr(note, "metadata", [note]))
            yield from self._forms(parts[0], path, *more, *notes)
        elif parsers and parsers[-1] in _PARSED:
            yield self._parsed(_PARSED[parsers[-1]], parts, path)
        elif parsers:
            raise NotImplementedError(f"{path}: add {parsers[-1]} to _PARSED in {__file__}")
        elif origin in (Union, UnionType):
            yield from (form for part in parts for form in self._forms(part, path, *notes))
        elif origin is Literal:
            yield Form("choice", names=parts)
        elif origin is dict:
            yield Form("map", items=tuple(self._forms(parts[1], f"{path}[]")))
        elif annotation in _SCALARS:
            bounds = {b: getattr(note, b) for note in notes for b in _BOUNDS if hasattr(note, b)}
            yield Form(_SCALARS[annotation], bounds)
        else:
            yield self.section(annotation, f"{path}.")

    def _parsed(self, kind: str, parts: tuple[object, ...], path: str) -> Form:
        if kind in ("range", "list"):
            return Form(kind, items=tuple(self._forms(parts[0], f"{path}[]")))
        if kind == "topology":
            return Form(kind, names=tuple(GENERATORS))
        return Form(kind, names=_built_ins(path) if kind == "plug-in" else ())


def _built_ins(path: str) -> tuple[str, ...]:
    """A slot is known by its key's last word, as a group's `strategy` is `market.strategy`'s."""
    word = path.removesuffix("[]").rpartition(".")[2]
    modules = [getattr(module, "__dict__", {}) for module in list(sys.modules.values())]
    slots = (x for names in modules for x in names.values() if issubclass(type(x), plugins.Slot))
    return tuple(next(slot for slot in slots if slot.key.endswith(f".{word}")).builtins)


def _briefly(value: object) -> object:
    match value:
        case {"use": name, **parameters} if not parameters:
            return name
        case list():
            return list(map(_briefly, value))
    return value
