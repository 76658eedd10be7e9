"""pydantic's JSON Schema, widened to the spellings that flowbid reads, such as `5%` and `Tree`.

It must accept whatever the loader accepts. Each `title` says in words what a key takes.
A bound applies only to numbers and a `pattern` only to text, so one schema can hold both.
"""

import re
from collections.abc import Sequence
from typing import Any

from pydantic import TypeAdapter
from pydantic.fields import FieldInfo
from pydantic.json_schema import GenerateJsonSchema

from flowbid.scenario.json_schema import Schema
from flowbid_core import units
from flowbid_core.settings import Section
from topology.catalog import as_spec
from topology.devices import parse_online, parse_own_bandwidth
from topology.link_settings import Changes, check_ends, parse_delay
from topology.settings import parse_rate

_SIGNS = {"gt": ">", "ge": "≥", "lt": "<", "le": "≤"}
_BOOLEANS = "true", "false", "yes", "no", "on", "off", "y", "n", "t", "f", "0", "1"


def _either(*forms: Schema, title: str = "") -> Schema:
    return {"title": title or ", ".join(form["title"] for form in forms), "anyOf": list(forms)}


def _text(pattern: str, expected: str) -> Schema:
    message = f"Expected {expected}."
    return {"type": "string", "pattern": rf"^\s*({pattern})\s*$", "patternErrorMessage": message}


def _spellings(*words: object) -> Schema:
    """Match the words in any case, and however their parts are joined."""
    patterns = []
    for word in words:
        letters = re.sub("[-_]", "", str(word))
        patterns.append(r"[\W_]*".join(f"[{letter.upper()}{letter}]" for letter in letters))
    return _text("|".join(patterns), " or ".join(map(str, words)))


def _words(*words: object) -> Schema:
    title = ", ".join(f"`{word}`" for word in words)
    return _either({"enum": list(words)}, _spellings(*words), title=title)


def _amount(title: str, unit: str, example: str, bare: Schema) -> Schema:
    """Match a number within `bare`, or the text of a number and its unit."""
    text = _text(rf"[-+\u2212]?[\d_.]+([eE][-+]?\d+)?\s*{unit}|[0.]+", f"a value such as {example}")
    return bare | text | {"title": title, "type": [bare["type"], "string"]}


def _pair(item: Schema) -> Schema:
    return {"type": "array", "items": item, "minItems": 2, "maxItems": 2}


_TEXT = {"title": "text", "type": ["string", "number"]}
_ZERO = {"type": "number", "minimum": 0, "maximum": 0}
_RATE = _amount("bandwidth", "[A-Za-z ]*[bB].*", "100Mbit", _ZERO)
_DURATION = _amount("duration", r"[HhMmSsUuµμ]\D*", "10ms", _ZERO)

# A type says what a value becomes. Only the function that parses it knows how it is written.
_WRITTEN: dict[object, Schema] = {
    units.parse_bandwidth: _either(_RATE, _words("unlimited"), title="bandwidth"),
    parse_own_bandwidth: _either(_RATE, _words("unlimited"), title="bandwidth"),
    parse_online: {"title": "share, path", "type": ["number", "string"]},
    units.parse_duration: _DURATION,
    units.parse_loss: _amount("loss", "%?", "1%", _ZERO | {"maximum": 1}),
    parse_rate: _RATE,
    parse_delay: _either(_DURATION, _words("geographic")),
    check_ends: {"title": "`[place, place]`", **_pair(_TEXT)},
    as_spec: {"title": "topology", "type": ["string", "array", "object"]},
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
        model = schema["cls"]
        section = self.generate_inner(schema["schema"])
        keys = {}
        for name, field in model.model_fields.items():
            default = _default(model, field)
            keys[name.removesuffix("_")] = section["properties"][name] | default  # as in from_
        return section | {
            "title": "keys",
            "type": ["object", "null"],
            "properties": keys,
            "additionalProperties": False,
        }

    def model_field_schema(self, schema: Any) -> Schema:
        self._built_ins = schema["metadata"].get("pydantic_js_updates", {}).get("examples", ())
        return super().model_field_schema(schema)

    def default_schema(self, schema: Any) -> Schema:
        """Leave the default to `model_schema`, which writes it with its unit."""
        return self.generate_inner(schema["schema"])

    def function_before_schema(self, schema: Any) -> Schema:
        written = _WRITTEN.get(schema["function"]["function"])
        return written or super().function_before_schema(schema)

    def tuple_schema(self, schema: Any) -> Schema:
        """A tuple is a `Several` or a `Span`, and one item may stand for either."""
        item = self.generate_inner(schema["items_schema"][0])
        if "variadic_item_index" in schema:
            several = {"type": ["array", "null"], "items": item}
            return _either(several, item, title=f"list of {item['title']}")
        return _either(item, _pair(item), title=f"range of {item['title']}")

    def dict_schema(self, schema: Any) -> Schema:
        if not self._built_ins:
            return {"title": "map of keys", **super().dict_schema(schema)}
        own_class = {"title": "your class", **_text(r".+\.[Pp][Yy]:.+", "FILE.py:CLASS")}
        use = _either(_words(*self._built_ins), own_class)
        return _either(use, {"type": "object", "properties": {"use": use}}, title=use["title"])

    def tagged_union_schema(self, schema: Any) -> Schema:
        return self.union_schema({"choices": schema["choices"].values()})

    def union_schema(self, schema: Any) -> Schema:
        forms = [self.generate_inner(choice) for choice in schema["choices"]]
        if all("kind" in form.get("properties", ()) for form in forms):
            return _by_kind(forms)
        return _either(*forms)

    def nullable_schema(self, schema: Any) -> Schema:
        null = _spellings("none") | {"title": "`null`", "type": ["null", "string"]}
        return _either(self.generate_inner(schema["schema"]), null)

    def literal_schema(self, schema: Any) -> Schema:
        return {"examples": schema["expected"], **_words(*schema["expected"])}

    def bool_schema(self, schema: Any) -> Schema:
        values = {"enum": [True, False, 0, 1]}
        return _either(values, _spellings(*_BOOLEANS), title="`true`, `false`")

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
    return _amount(f"{plain['type']} {limits}".strip(), "%?", "1", plain)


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


def _default(model: type[Section], field: FieldInfo) -> Schema:
    """Return a key's default as a scenario writes it. A section leaves that to its own keys."""
    value = field.get_default(call_default_factory=True)
    if isinstance(value, Changes):
        return {"default": {}}
    if field.is_required() or isinstance(value, Section):
        return {}
    if issubclass(model, Changes):  # of which only the stated keys count
        return {}
    if value == {} and field.examples:  # a plug-in that is not named is the first built-in
        value = {"use": field.examples[0]}
    written = TypeAdapter(field.rebuild_annotation()).dump_python(value, mode="json")
    return {"default": None if value is None else _shortened(written)}


def _shortened(value: object) -> object:
    """Write a plug-in without parameters as its name."""
    match value:
        case {"use": name, **parameters} if not parameters:
            return name
        case list():
            return [_shortened(item) for item in value]
    return value
