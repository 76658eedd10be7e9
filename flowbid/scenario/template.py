"""A scenario as text, with each key's meaning above it, and the unset keys commented out."""

import json
import re
import textwrap
from collections.abc import Iterator, Mapping
from typing import Any

from flowbid.scenario import json_schema, yaml_text
from flowbid.scenario.json_schema import Schema

_WIDTH = 100
_HEAD = """\
# yaml-language-server: $schema={schema}
#
# A flowbid scenario. A key that is commented out shows its default: remove the # to change it.
# docs/reference.md in flowbid's repository lists what each key takes.
"""


def commented(values: Mapping[str, Any], forward: bool, schema: str) -> str:
    keys = json_schema.keys_of(json_schema.load(), forward)
    parts = ("\n".join(_lines(name, own, values, forward)) + "\n" for name, own in keys.items())
    return "\n".join([_HEAD.format(schema=schema), *parts])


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
    meaning, names = schema.get("description", ""), list(json_schema.choices_of(schema))
    if len(names) < 2 or all(f"`{name}`" in meaning for name in names):
        return str(meaning)
    return f"{meaning} Built in: {', '.join(map(str, names))}."


def _lines(
    name: str, schema: Schema, given: Mapping[str, Any], forward: bool, indent: str = ""
) -> Iterator[str]:
    note, inner = f"{indent}## ", f"{indent}  "
    yield from textwrap.wrap(_meaning(schema), _WIDTH, initial_indent=note, subsequent_indent=note)
    value = given.get(name)
    if keys := json_schema.keys_of(schema, forward):
        yield f"{indent}{name}:"
        for key, own in keys.items():
            yield from _lines(key, own, value or {}, forward, inner)
    elif name not in given:
        yield f"{indent}# {name}: {inline(schema['default'])}"
    elif len(line := f"{indent}{name}: {inline(value)}") <= _WIDTH or isinstance(value, str):
        yield line
    else:
        yield f"{indent}{name}:"
        if isinstance(value, dict):
            yield from (f"{inner}{inline(key)}: {inline(x)}" for key, x in value.items())
        else:
            yield from (f"{inner}- {inline(item)}" for item in value or ())
