"""The scenario's JSON Schema. It is generated with the manual, so reading it is quick."""

import json
from pathlib import Path
from typing import Any

FILE = Path(__file__).with_name("scenario.schema.json")

Schema = dict[str, Any]


def load() -> Schema:
    schema: Schema = json.loads(FILE.read_bytes())
    return schema


def keys_of(schema: Schema) -> dict[str, Schema]:
    """Return a section's keys. What has a default is shown as one value, and has none."""
    return {} if "default" in schema else schema.get("properties", {})


def kinds_of(schema: Schema) -> dict[str, Schema]:
    """If a section's `kind` decides its keys, return each kind's section, the default first."""
    sections = [case["then"] for case in schema.get("allOf", ())]
    return {section["properties"]["kind"]["default"]: section for section in sections}
