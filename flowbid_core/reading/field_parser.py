"""Reading a setting as people spell it (`Tree`, `"1e3"`, `5%`), as far as its type makes it plain.

This adds what pydantic's own coercion lacks. That takes `true` for the count 1 and `2.000` for 2,
and refuses `Tree`, `5%`, `None`, and `"1e3"` for an integer. Anything else goes to it unchanged.
"""

import math
import os
import unicodedata
from collections.abc import Iterator
from dataclasses import dataclass
from decimal import Decimal
from pathlib import Path
from types import NoneType
from typing import Any, Literal, Self, get_args, get_origin

from flowbid_core.reading import spelling
from flowbid_core.reading.files import expanded

NO_COMMAS = "write a number as 1500 or 1.5, with no comma, and a list as [1, 5]"
_LONGEST_PATH = 4000
_LONGEST_NAME = 255
_LARGEST_WHOLE = 2**63 - 1  # so that an array can hold it
_LARGEST = 1e30  # so that its powers stay finite


@dataclass(frozen=True)
class FieldParser:
    """What a field takes, whether alone, in a range or in a list."""

    types: frozenset[object]
    choices: tuple[str, ...]
    fraction: bool

    @classmethod
    def of(cls, annotation: object) -> Self:
        parts = list(_parts(annotation))
        literals = [x for part in parts if get_origin(part) is Literal for x in get_args(part)]
        types = {part for part in parts if isinstance(part, type)}
        types |= {type(literal) for literal in literals if not isinstance(literal, str)}
        return cls(
            types=frozenset(types),
            choices=tuple(literal for literal in literals if isinstance(literal, str)),
            fraction=any(
                getattr(part, bound, None) == 1 for part in parts for bound in ("le", "lt")
            ),
        )

    def read(self, value: object) -> object:
        if self.types & {Any, object}:
            return spelling.with_plain_floats(value)
        if isinstance(value, list):
            return [self.read(item) for item in value]
        if isinstance(value, str) and str not in self.types:
            value = _path(value) if Path in self.types else self._respell(value)
        if isinstance(value, int | float) and self.types & {int, float}:
            self._check_number(value)
        return value

    def _check_number(self, value: float) -> None:
        if isinstance(value, bool) and bool not in self.types:
            raise ValueError(f"cannot be {str(value).lower()}")  # it would pass as 0 or 1
        is_whole = float not in self.types
        if is_whole and isinstance(value, spelling.AmbiguousNumber):
            raise ValueError(value.question)
        if (_LARGEST_WHOLE if is_whole else _LARGEST) < abs(value) < math.inf:
            raise ValueError("the number is too large")

    def _respell(self, given: str) -> object:
        text = unicodedata.normalize("NFKC", given).strip().replace("\N{MINUS SIGN}", "-")
        if NoneType in self.types and text.lower() == "none" and "none" not in self.choices:
            return None
        if self.types & {int, float}:
            if spelling.COMMA_IN_NUMBER.match(text):
                raise ValueError(f"{given!r} is ambiguous; {NO_COMMAS}")
            number = spelling.number(text)
            if number is not None:
                return number
            if self.fraction and text.endswith("%"):
                percent = spelling.number(text[:-1].rstrip())
                return given if percent is None else float(Decimal(repr(percent)) / 100)
        return spelling.respell(given, self.choices)


def _parts(annotation: object) -> Iterator[object]:
    """Yield a type and all that it is made of, its constraints included."""
    yield annotation
    for part in *get_args(annotation), *getattr(annotation, "metadata", ()):
        yield from _parts(part)


def _path(text: str) -> str:
    names = os.fsencode(text).split(b"/")
    if len(text) > _LONGEST_PATH or max(map(len, names)) > _LONGEST_NAME:
        raise ValueError("the path is too long")
    path = expanded(text)
    if str(path).startswith("~"):
        raise ValueError(f"{path.parts[0]} is no user's home folder")
    return str(path)  # since validation from JSON takes no Path
