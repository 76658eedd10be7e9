"""pydantic's JSON Schema, widened to the spellings that flowbid reads, such as `5%` and `Tree`.

It must accept whatever the loader accepts. Each `title` says in words what a key takes.
"""

import re
from collections.abc import Sequence
from typing import Any, get_args

from pydantic import TypeAdapter
from pydantic.json_schema import GenerateJsonSchema

from flowbid.scenario.json_schema import Schema
from flowbid_core import plugins, settings, units
from topology import link_settings
from topology import settings as layout

_SIGNS = {"gt": ">", "ge": "≥", "lt": "<", "le": "≤"}
_AMOUNT = r"\s*[-+\u2212]?[\d_.]+([eE][-+]?\d+)?\s*"
_TRUTHS = "true", "false", "yes", "no", "on", "off", "y", "n", "t", "f", "0", "1"


def _any_of(title: str, *forms: Schema) -> Schema:
    return {"title": title, "anyOf": list(forms)}


def _either(*forms: Schema) -> Schema:
    return _any_of(", ".join(form["title"] for form in forms), *forms)


def _text(pattern: str, expected: str) -> Schema:
    message = f"Expected {expected}."
    return {"type": "string", "pattern": f"^({pattern})$", "patternErrorMessage": message}


def _spellings(words: Sequence[object], expected: str) -> Schema:
    """Match the words in any case, and however their parts are joined."""
    patterns = []
    for word in words:
        letters = re.sub("[-_]", "", str(word))
        patterns.append(r"[\W_]*".join(f"[{letter.upper()}{letter}]" for letter in letters))
    return _text(rf"\s*({'|'.join(patterns)})\s*", expected)


def _words(*words: object) -> Schema:
    title = ", ".join(f"`{word}`" for word in words)
    return _any_of(title, {"enum": list(words)}, _spellings(words, " or ".join(map(str, words))))


def _quantity(title: str, unit: str, example: str, *others: Schema) -> Schema:
    return _any_of(title, _text(rf"{_AMOUNT}{unit}|[\s0.]+", f"a value such as {example}"), *others)


def _pair(item: Schema) -> Schema:
    return {"type": "array", "items": item, "minItems": 2, "maxItems": 2}


def _parser(alias: object) -> object:
    """Return the function of the BeforeValidator in `Annotated[type, BeforeValidator(f), ...]`."""
    return get_args(alias)[1].func


_TEXT = {"title": "text", "type": ["string", "number"]}
_ZERO = {"const": 0}
_BANDWIDTH = _quantity("bandwidth", r"[A-Za-z ]*[bB].*", "100Mbit", _ZERO, _words("unlimited"))
_DURATION = _quantity("duration", r"[HhMmSsUuµμ]\D*", "10ms", _ZERO)
_BELOW_ONE = {"type": "number", "minimum": 0, "exclusiveMaximum": 1}

# A type says what a value becomes. Only the function that parses it knows how it is written.
_WRITTEN: dict[object, Schema] = {
    units.parse_bandwidth: _BANDWIDTH,
    layout.parse_rate: _BANDWIDTH,
    units.parse_duration: _DURATION,
    units.parse_loss: _quantity("loss", r"%?\s*", "1%", _BELOW_ONE),
    _parser(link_settings.Delay): _either(_DURATION, _words("geographic")),
    _parser(link_settings.Ends): {"title": "`[place, place]`", **_pair(_TEXT)},
    _parser(layout.TopologySpec): {"title": "topology", "type": ["string", "array", "object"]},
}


class ScenarioSchema(GenerateJsonSchema):
    _built_ins: Sequence[str] = ()
    """The `examples` of the field that is being written, which name its built-in plug-ins."""

    def generate_inner(self, schema: Any) -> Schema:
        """Write sections out in place, since draft 7 ignores a description beside a `$ref`."""
        return dict(self.resolve_ref_schema(super().generate_inner(schema)))

    def sort(self, value: Schema, parent_key: str | None = None) -> Schema:
        return value

    def model_schema(self, schema: Any) -> Schema:
        model, section = schema["cls"], self.generate_inner(schema["schema"])
        keys = section["properties"]
        for name, field in model.model_fields.items():
            if field.is_required():
                continue
            value = field.get_default(call_default_factory=True)
            default = _briefly(
                TypeAdapter(field.rebuild_annotation()).dump_python(value, mode="json")
            )
            if isinstance(value, settings.Section):
                if not default:  # or else each of its keys has a default of its own
                    keys[name]["default"] = {}
            elif not issubclass(model, link_settings.Changes):  # where only stated keys count
                keys[name]["default"] = field.examples[0] if default == {} else default
        return section | {
            "title": "keys",
            "type": ["object", "null"],
            "properties": {name.removesuffix("_"): key for name, key in keys.items()},  # as from_
            "additionalProperties": False,
        }

    def model_field_schema(self, schema: Any) -> Schema:
        self._built_ins = schema["metadata"].get("pydantic_js_updates", {}).get("examples", ())
        return super().model_field_schema(schema)

    def default_schema(self, schema: Any) -> Schema:
        """Leave the default to `model_schema`, which writes it with its unit."""
        return self.generate_inner(schema["schema"])

    def function_before_schema(self, schema: Any) -> Schema:
        parser, inner = schema["function"]["function"], schema["schema"]
        if parser in _WRITTEN:
            return _WRITTEN[parser]
        if parser is _parser(plugins.PluginSpec):
            own_class = {"title": "your class", **_text(r".+\.[Pp][Yy]:.+", "FILE.py:CLASS")}
            use = _either(_words(*self._built_ins), own_class)
            return _any_of(use["title"], use, {"type": "object", "properties": {"use": use}})
        if parser is _parser(settings.Span):
            item = self.generate_inner(inner["items_schema"][0])
            return _any_of(f"range of {item['title']}", item, _pair(item))
        if parser is _parser(settings.Several):
            item = self.generate_inner(inner["items_schema"][0])
            several = {"type": ["array", "null"], "items": item}
            return _any_of(f"list of {item['title']}", several, item)
        return self.generate_inner(inner)

    def tagged_union_schema(self, schema: Any) -> Schema:
        forms = [self.generate_inner(choice) for choice in schema["choices"].values()]
        if all("kind" in form.get("properties", ()) for form in forms):
            return _by_kind(forms)
        return _either(*forms)

    def union_schema(self, schema: Any) -> Schema:
        return _either(*map(self.generate_inner, schema["choices"]))

    def nullable_schema(self, schema: Any) -> Schema:
        null = _any_of("`null`", {"type": "null"}, _spellings(["none"], "null"))
        return _either(self.generate_inner(schema["schema"]), null)

    def dict_schema(self, schema: Any) -> Schema:
        return {"title": "map of keys", **super().dict_schema(schema)}

    def literal_schema(self, schema: Any) -> Schema:
        return {"examples": schema["expected"], **_words(*schema["expected"])}

    def bool_schema(self, schema: Any) -> Schema:
        spelt = _spellings(_TRUTHS, "true or false")
        return _any_of("`true`, `false`", {"enum": [True, False, 0, 1]}, spelt)

    def str_schema(self, schema: Any) -> Schema:
        return _TEXT

    def lax_or_strict_schema(self, schema: Any) -> Schema:
        """Of the types in a scenario, pydantic gives this schema only to `Path`."""
        return {"title": "path", "type": "string"}

    def int_schema(self, schema: Any) -> Schema:
        return _number(super().int_schema(schema), schema)

    def float_schema(self, schema: Any) -> Schema:
        return _number(super().float_schema(schema), schema)


def _number(plain: Schema, bounds: dict[str, Any]) -> Schema:
    shown = [name for name in _SIGNS if name in bounds and bounds[name] < 2**53]
    limits = " and ".join(f"{_SIGNS[name]} {bounds[name]:,.10g}" for name in shown)
    return _any_of(
        f"{plain['type']} {limits}".strip(), plain, _text(rf"{_AMOUNT}%?\s*", "a number")
    )


def _by_kind(sections: list[Schema]) -> Schema:
    """Tell sections apart by their `kind`. Without one, the first is meant."""
    kinds = [section["properties"]["kind"]["default"] for section in sections]
    cases = []
    for kind, section in zip(kinds, sections, strict=True):
        chosen: Schema = {"properties": {"kind": _words(kind)}}
        if kind != kinds[0]:
            chosen |= {"type": "object", "required": ["kind"]}
        cases.append({"if": chosen, "then": section})
    return {"title": "keys", "properties": {"kind": _words(*kinds)}, "allOf": cases}


def _briefly(value: object) -> object:
    """Write a plug-in without parameters as its name."""
    match value:
        case {"use": name, **parameters} if not parameters:
            return name
        case list():
            return list(map(_briefly, value))
    return value
