"""The scenario's JSON Schema. It is generated with the manual, so reading it is quick."""

import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any

FILE = Path(__file__).with_name("scenario.schema.json")

Schema = dict[str, Any]


def load() -> Schema:
    schema: Schema = json.loads(FILE.read_bytes())
    return schema


def keys_of(schema: Schema, forward: bool) -> dict[str, Schema]:
    """Return a section's keys, or none if `schema` is that of a value."""
    section = schema.get("then" if forward else "else", schema)
    keys: dict[str, Schema] = section.get("properties", {})
    return keys


def choices_of(schema: Schema) -> Iterator[object]:
    """Yield the names that a key takes, such as its built-in plug-ins."""
    yield from schema.get("enum") or schema.get("examples", ())
    for form in schema.get("anyOf", ()):
        yield from choices_of(form)
