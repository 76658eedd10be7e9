"""YAML as plain data: a tree of mappings, lists and scalars, of bounded depth and size.

libyaml parses, and the values are built here from its events. PyYAML's own loader reads Norway's
`NO` as false and `5e-2` as text, lets a repeated key hide the first, and sets aliases no limit.
It and ruamel.yaml both read the label `007` as 7, and `2024-05-01` as a date.
"""

import math
import re
from collections.abc import Iterator
from typing import Any

import yaml

from flowbid_core.errors import InputError
from flowbid_core.reading import spelling

DEEPEST = 32
_MOST_REPEATED = 2_000_000
"""How many values and characters a file's aliases may stand for."""

_WORDS: dict[str, object] = {
    **dict.fromkeys(("", "~", "null")),
    "true": True,
    "false": False,
    ".inf": math.inf,
    "+.inf": math.inf,
    "-.inf": -math.inf,
    ".nan": math.nan,
}
_STANDARD = "tag:yaml.org,2002:"
_TAGS = {None, *(_STANDARD + tag for tag in ("map", "seq", "str", "int", "float", "bool", "null"))}
_LEADING_ZERO = re.compile(r"0[0-9]+")  # as a label, 007 is not 7
_IN_ANOTHER_BASE = re.compile(r"0x[0-9a-fA-F]{1,32}|0o[0-7]{1,32}")
_NO_BREAK = "\N{NO-BREAK SPACE}"  # text from a web page has them, and YAML takes them for letters


def parse(content: bytes | str, source: str) -> Any:
    """Read a file's bytes, or the text of an option. Messages name it as `source`."""
    in_file = isinstance(content, bytes)
    if isinstance(content, str):
        content = content.encode(errors="surrogateescape")
    try:
        return _Builder(yaml.parse(content, yaml.CSafeLoader)).document()
    except yaml.MarkedYAMLError as error:
        row = error.problem_mark.line if error.problem_mark else 0
        problem = ", ".join(filter(None, (error.context, error.problem)))
        problem += _hint(content.splitlines(), row)
    except yaml.reader.ReaderError as error:
        row = content.count(b"\n", 0, error.position)
        problem = f"this is not plain UTF-8 text ({error.reason})"
    place = f"{source}, line {row + 1}" if in_file else source
    raise InputError(f"{place}: {problem}")


def dump(values: object) -> str:
    """Return the text that `parse` reads back as `values`."""
    return yaml.dump(values, Dumper=_Dumper, sort_keys=False, allow_unicode=True, width=2**16)


class _Dumper(yaml.CSafeDumper):
    def resolve(self, kind: Any, value: Any, implicit: Any) -> Any:
        """Have text quoted if we, or a reader of YAML 1.1, would take it for something else."""
        tag = super().resolve(kind, value, implicit)
        is_bare_text = tag == _STANDARD + "str" and implicit[0]
        if is_bare_text and (_scalar(value) != value or _NO_BREAK in value):
            return None  # which is not the text's own tag, so libyaml quotes it
        return tag


class _Builder:
    def __init__(self, events: Iterator[Any]) -> None:
        self._events = events
        self._anchors: dict[str, object] = {}
        self._repeated = 0

    def document(self) -> object:
        document = None
        for event in self._events:
            value = self._value(event, 0) if isinstance(event, yaml.NodeEvent) else None
            if value is None:
                continue
            if document is not None:
                raise _refusal(event, "a second document begins; remove the --- above it")
            document = value
        return document

    def _value(self, event: Any, depth: int) -> Any:
        kind = type(event)
        if kind is yaml.AliasEvent:
            if event.anchor not in self._anchors:
                raise _refusal(event, f"*{event.anchor} names no value that ends above it")
            return self._copy(self._anchors[event.anchor], event, depth)
        if event.tag not in _TAGS:
            tag = event.tag.replace(_STANDARD, "!!")
            raise _refusal(event, f"the tag {tag} is not read; write plain values")
        _check_depth(event, depth)
        value: object
        if kind is yaml.ScalarEvent:
            value = _scalar_of(event)
        elif kind is yaml.SequenceStartEvent:
            value = [self._value(item, depth + 1) for item in self._members()]
        else:
            value = self._mapping(depth + 1)
        if event.anchor:
            self._anchors[event.anchor] = value
        return value

    def _members(self) -> Iterator[Any]:
        for event in self._events:
            if isinstance(event, yaml.CollectionEndEvent):
                return
            yield event

    def _mapping(self, depth: int) -> dict[object, object]:
        mapping: dict[object, Any] = {}
        for event in self._members():
            key = self._value(event, depth)
            if isinstance(key, list | dict):
                raise _refusal(event, "a key cannot be a list or a mapping")
            if key in mapping:
                raise _refusal(event, f"the key {key} is given twice")
            value = self._value(next(self._events), depth)
            if key == "<<":
                value = value if isinstance(value, list) else [value]
                if not all(isinstance(base, dict) for base in value):
                    raise _refusal(event, "only mappings can be merged by <<")
            mapping[key] = value
        bases = reversed(mapping.pop("<<", ()))
        return {key: value for base in bases for key, value in base.items()} | mapping

    def _copy(self, value: object, alias: Any, depth: int) -> object:
        _check_depth(alias, depth)
        self._repeated += 1 + (len(value) if isinstance(value, str | list | dict) else 0)
        if self._repeated > _MOST_REPEATED:
            limit = f"the limit of {_MOST_REPEATED:,} values and characters"
            raise _refusal(alias, f"what the aliases repeat is over {limit}")
        if isinstance(value, list):
            return [self._copy(item, alias, depth + 1) for item in value]
        if isinstance(value, dict):
            pairs = value.items()
            return {self._copy(k, alias, depth): self._copy(x, alias, depth + 1) for k, x in pairs}
        return value


def _scalar_of(event: Any) -> object:
    text = event.value
    if "\0" in text:
        raise _refusal(event, "a text holds a NUL character")
    if event.tag == _STANDARD + "str" or (event.style and not event.tag):
        return text
    if _NO_BREAK in text and re.search(f"(^-?|:){_NO_BREAK}", text):
        raise _refusal(event, f"{text[:40]!r} is not understood")
    return _scalar(text)


def _scalar(text: str) -> object:
    if text.lower() in _WORDS:
        return _WORDS[text.lower()]
    if text[0].isalpha() or _LEADING_ZERO.fullmatch(text):
        return text
    if _IN_ANOTHER_BASE.fullmatch(text):
        return int(text, 0)
    number = spelling.number(text)
    return text if number is None else number


def _check_depth(event: Any, depth: int) -> None:
    if depth > DEEPEST:
        raise _refusal(event, f"values are nested too deeply, over {DEEPEST} levels")


def _hint(lines: list[bytes], row: int) -> str:
    """Name a mistake that libyaml does not, in a faulty line or just above it."""
    line = b"".join(lines[row : row + 1])
    if re.match(rb" *\t", line):
        return "; indent with spaces, not tabs"
    if line.startswith(b"```"):
        return "; remove the lines of ```, which are Markdown"
    if any(_NO_BREAK.encode() in line for line in lines[max(row - 1, 0) : row + 1]):
        return "; is it a no-break space, here or on the line above?"
    return ""


def _refusal(event: Any, problem: str) -> yaml.MarkedYAMLError:
    return yaml.MarkedYAMLError(problem=problem, problem_mark=event.start_mark)
