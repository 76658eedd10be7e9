"""Names, numbers and labels as people write them, wherever they write them."""

import re
import unicodedata
from collections.abc import Iterable

_SEPARATOR = re.compile(r"[\s_\-\N{HYPHEN}-\N{EM DASH}]")
_DIGITS = r"[0-9]{1,99}(?:_[0-9]{1,3}){0,33}"
_WHOLE = re.compile(rf"[-+]?{_DIGITS}")
_REAL = re.compile(rf"[-+]?(?:{_DIGITS}(?:\.(?:{_DIGITS})?)?|\.{_DIGITS})(?:[eE][-+]?[0-9]+)?")
_JOINERS = "\N{ZERO WIDTH JOINER}\N{ZERO WIDTH NON-JOINER}"  # parts of emoji and Persian words

ROUND_THOUSANDS = re.compile(r"\+?[1-9][0-9]{0,2}\.000")
COMMA_IN_NUMBER = re.compile(r"\s*[-+]?\d[\d.]*,\d")


class AmbiguousNumber(float):
    """A number such as 2.000, which as a count is two thousand in much of the world."""

    @property
    def question(self) -> str:
        return f"{self:.3f} may be {self:g} or {self:g}000; write either"


def with_plain_floats(value: object) -> object:
    """Return a value with plain floats for ambiguous ones, where no type says what they count."""
    if isinstance(value, dict):
        return {key: with_plain_floats(own) for key, own in value.items()}
    if isinstance(value, list):
        return [with_plain_floats(item) for item in value]
    return float(value) if isinstance(value, AmbiguousNumber) else value


def fold(name: str) -> str:
    """Return what `Fashion-MNIST`, `fashion_mnist` and `FashionMNIST` have in common."""
    return _SEPARATOR.sub("", unicodedata.normalize("NFKC", name)).casefold()


def natural(name: str) -> list[tuple[int, str]]:
    """Return a key that sorts `site 2` before `site 10`."""
    parts = re.split(r"([0-9]+)", name)
    digits = [part.lstrip("0") for part in parts]
    return [(len(digits[at]), digits[at]) if at % 2 else (0, x) for at, x in enumerate(parts)]


def respell(name: str, choices: Iterable[str]) -> str:
    """Return the choice of which `name` is a spelling, or else `name`."""
    known = list(choices)
    if name in known:
        return name
    folded = fold(name)
    return next((choice for choice in known if fold(choice) == folded), name)


def number(text: str) -> int | float | None:
    """Return the number that is written as `12`, `1_000`, `0.05` or `5e-2`, or else None."""
    if _WHOLE.fullmatch(text):
        return int(text)
    if _REAL.fullmatch(text):
        return AmbiguousNumber(text) if ROUND_THOUSANDS.fullmatch(text) else float(text)
    return None


def printable(label: str) -> str:
    """Return a label as one line, with nothing in it that a terminal would act on."""
    if not label.isprintable():
        label = "".join(char if char.isprintable() or char in _JOINERS else " " for char in label)
    return " ".join(unicodedata.normalize("NFC", label).split())
