"""Makes the scenario reference and the JSON Schema: `python -m docs.generator`.

The settings models say which keys there are, what each takes and its default. What a key means
is written once, in a table on the page of its topic, and is copied from there.
"""

import json
from pathlib import Path

from docs.generator import keys, meanings, reference, schema
from flowbid.scenario import json_schema

DOCS = Path(__file__).parent.parent


def generate() -> dict[Path, str]:
    """Return what each generated file should hold."""
    scenario = keys.of_scenario(meanings.Manual(DOCS))
    return {
        DOCS / "reference.md": reference.page(scenario),
        json_schema.FILE: json.dumps(schema.of(scenario), indent=1, ensure_ascii=False) + "\n",
    }
