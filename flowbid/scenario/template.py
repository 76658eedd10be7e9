"""A scenario as text, with each key's meaning above it, and the unset keys commented out."""

import json
import re
import textwrap
from collections.abc import Iterator, Mapping
from typing import Any

from flowbid.scenario import json_schema, yaml_text
from flowbid.scenario.json_schema import Schema
from flowbid_core.reading.spelling import respell

_WIDTH = 100
_HEAD = """\
# yaml-language-server: $schema={schema}
#
# A flowbid scenario. A key that is commented out shows its default: remove the # to change it.
# docs/reference.md in flowbid's repository lists what each key takes.
"""


def commented(values: Mapping[str, Any], schema_file: str) -> str:
    parts = [_HEAD.format(schema=schema_file)]
    for name, key in json_schema.keys_of(json_schema.load()).items():
        parts.append("".join(f"{line}\n" for line in _lines(name, key, values)))
    return "\n".join(parts)


def inline(value: object) -> str:
    """Return a value as YAML on one line."""
    match value:
        case list():
            return f"[{', '.join(map(inline, value))}]"
        case dict():
            return f"{{{', '.join(f'{inline(key)}: {inline(x)}' for key, x in value.items())}}}"
        case str() if re.fullmatch(r"\w[\w ./%-]*", value) and yaml_text.parse(value, "") == value:
            return value
    return json.dumps(value, ensure_ascii=False)


def _meaning(schema: Schema) -> str:
    meaning: str = schema.get("description", "")
    names = schema.get("examples", ())
    if len(names) < 2 or all(f"`{name}`" in meaning for name in names):
        return meaning
    return f"{meaning} Built in: {', '.join(map(str, names))}."


def _keys(schema: Schema, value: Any) -> dict[str, Schema]:
    """Return the keys of a section, for the `kind` that its value names."""
    if kinds := json_schema.kinds_of(schema):
        kind = (value or {}).get("kind", next(iter(kinds)))
        schema = kinds.get(respell(str(kind), kinds), {})
    return json_schema.keys_of(schema)


def _lines(name: str, schema: Schema, given: Mapping[str, Any], indent: str = "") -> Iterator[str]:
    note = f"{indent}## "
    inner = f"{indent}  "
    yield from textwrap.wrap(_meaning(schema), _WIDTH, initial_indent=note, subsequent_indent=note)
    value = given.get(name)
    line = f"{indent}{name}: {inline(value)}"
    if keys := _keys(schema, value):
        yield f"{indent}{name}:"
        for key, own in keys.items():
            yield from _lines(key, own, value or {}, inner)
    elif name not in given:
        yield f"{indent}# {name}: {inline(schema['default'])}"
    elif len(line) <= _WIDTH or isinstance(value, str):
        yield line
    else:
        yield f"{indent}{name}:"
        if isinstance(value, dict):
            yield from (f"{inner}{inline(key)}: {inline(x)}" for key, x in value.items())
        else:
            yield from (f"{inner}- {inline(item)}" for item in value or ())
