"""A population as a CSV file: a row for each owner, or with `count` for several equal ones."""

import re
from pathlib import Path

from fl_nodes.population.groups import MOST_OWNERS, Group, Groups
from flowbid_core.errors import InputError, suggest
from flowbid_core.plugins import IN_FILE
from flowbid_core.reading.files import expanded
from flowbid_core.reading.sheets import Form, read_sheet
from flowbid_core.reading.spelling import fold, printable
from flowbid_core.settings import validate
from topology.devices import names_file

_KEYS = {key: key for key in Group.model_fields} | {
    "group": "label",
    "name": "label",
    "behavior": "behaviour",
}
# Small enough that the scenario which a run saves, with every row written out, can be read back.
_FORM = Form(
    kind="population",
    example="cost,speed,noise",
    known=_KEYS,
    required=(),
    most_rows=MOST_OWNERS,
    most_mib=16,
)
_NOTES = re.compile(r"(note|comment|remark)s?")


def read_groups(path: Path) -> Groups:
    """Return each row as a group, named by its number. An empty cell is a key left out."""
    sheet = read_sheet(path, _FORM)
    columns: dict[str, list[str]] = {}
    for name, cells in sheet.cells.items():
        if _NOTES.fullmatch(name):
            continue
        key = _KEYS.get(fold(name))
        if not key:
            hint = suggest(name, Group.model_fields)
            raise InputError(f"{path}: the header has an unknown column {name[:40]!r}; {hint}")
        if key in columns:
            raise InputError(f"{path}: two columns give the {key}")
        columns[key] = [printable(cell) for cell in cells.tolist()]
    if not len(sheet.lines):
        raise InputError(f"{path} has no rows below its header")
    groups = {}
    for row, line in enumerate(sheet.lines.tolist()):
        given = {key: cells[row] for key, cells in columns.items() if cells[row]}
        for key in given:
            if names_file(key, given[key]):
                given[key] = str(path.parent / expanded(given[key]))
        for key in "strategy", "trainer":
            if IN_FILE.fullmatch(given.get(key, "")):
                given[key] = str(path.parent / expanded(given[key]))
        try:
            groups[f"row {line}"] = validate(Group, {"label": "owners"} | given)
        except InputError as error:
            problem = str(error).removeprefix("scenario: ")
            raise InputError(f"{path}, row {line}: {problem}") from None
    return groups
