"""Quantities as people write them, held as bits per second, seconds and fractions."""

import re
import unicodedata
from collections.abc import Mapping
from decimal import Decimal
from typing import Annotated

from pydantic import BeforeValidator, PlainSerializer

from flowbid_core.reading.spelling import fold

_QUANTITY = re.compile(r"((?:\d[\d_]*(?:\.\d*)?|\.\d+)(?:[eE][-+]?\d{1,2})?) *(\D*)")
_LONGEST = 400
_RATES = {"Gbit": "1e9", "Mbit": "1e6", "kbit": "1e3", "bit": "1"}
_TIMES = {"h": "3600", "min": "60", "s": "1", "ms": "1e-3", "us": "1e-6"}
_YEAR = 365 * 24 * 3600

# Only its case tells a lone b from a B, so MBPS is refused; and 100MB is a size.
_RATE_UNIT = re.compile(
    r"(?i:(?P<prefix>[kmg]i?|kilo|mega|giga)?) ?"
    r"(?:(?P<bits>(?i:bits?(?:{0})?)|b(?i:{0}))|(?i:bytes?(?:{0}))|B(?:ps|/s|/sec))".format(
        "ps|/s|/sec|/second| per second"
    )
)
_TIME_WORDS = {
    "h": "hr|hrs|hours?",
    "min": "mins|minutes?",
    "s": "secs?|seconds?",
    "ms": "msecs?|milliseconds?",
    "us": "\N{GREEK SMALL LETTER MU}s|usecs?|microseconds?",
}


def parse_bandwidth(text: object, or_zero: bool = False) -> float | None:
    """Return bits per second, or None for `unlimited`. A bare number is ambiguous, so refused."""
    if fold(str(text)) == "unlimited":
        return None
    amount, written = _split(text)
    unit = _RATE_UNIT.fullmatch(written)
    if or_zero and amount == 0 and (unit or not written):
        return 0.0
    if amount is None or not unit:
        raise ValueError(
            f"{text!r} is not a bandwidth; write bits as 100Mbit, bytes as 100MB/s, or unlimited"
        )
    prefix = (unit["prefix"] or "").lower()
    scale = (1024 if prefix.endswith("i") else 1000) ** ["", "k", "m", "g"].index(prefix[:1])
    rate = float(amount * scale * (1 if unit["bits"] else 8))
    if not 1e4 <= rate <= 1e11:
        raise ValueError(f"{text!r} is outside 10kbit to 100Gbit; write unlimited for no limit")
    return rate


def parse_duration(text: object) -> float:
    """Return seconds. Only zero may go without a unit, and `5m` may be a mistake for `5ms`."""
    amount, written = _split(text)
    if amount == 0 and not written:
        return 0.0
    units = [u for u, words in _TIME_WORDS.items() if re.fullmatch(f"{u}|{words}", written.lower())]
    if amount is None or not units:
        raise ValueError(f"{text!r} is not a duration; write it like 10ms, 30s or 5min")
    seconds = float(amount * Decimal(_TIMES[units[0]]))
    if seconds > _YEAR:
        raise ValueError(f"{text!r} is over a year")
    return seconds


def parse_loss(text: object) -> float:
    """Return a probability. A bare 1 may be meant as 1%, and is refused like 100%."""
    amount, unit = _split(text)
    if amount is not None and unit in ("", "%"):
        loss = float(amount / (100 if unit else 1))
        if loss < 1:
            return loss
    raise ValueError(f"{text!r} is not a loss below 100%; write it like 1% or 0.01")


def _split(text: object) -> tuple[Decimal | None, str]:
    """Return a quantity's amount, if it is one, and its unit as written."""
    plain = unicodedata.normalize("NFKC", str(text)).strip()
    quantity = _QUANTITY.fullmatch(plain) if len(plain) <= _LONGEST else None
    if not quantity:
        return None, ""
    return Decimal(quantity[1].replace("_", "")), quantity[2]


def format_bandwidth(rate: float | None) -> str:
    return "unlimited" if rate is None else _in_whole_units(rate, _RATES)


def format_duration(seconds: float) -> str:
    return _in_whole_units(seconds, _TIMES) if seconds else "0ms"


def format_loss(loss: float) -> str:
    return f"{(Decimal(repr(loss)) * 100).normalize():f}%"


def format_bytes(count: int) -> str:
    for unit, size in (("GB", 1e9), ("MB", 1e6), ("kB", 1e3)):
        if count >= size:
            return f"{count / size:.1f} {unit}"
    return f"{count} B"


def _in_whole_units(value: float, units: Mapping[str, str]) -> str:
    """Spell `value` exactly, in the largest unit that divides it, or else the smallest."""
    for unit, size in units.items():
        amount = Decimal(repr(value)) / Decimal(size)
        text = f"{amount.normalize():f}{unit}"
        if amount == int(amount):
            break
    return text


Bandwidth = Annotated[
    float | None, BeforeValidator(parse_bandwidth), PlainSerializer(format_bandwidth)
]
Duration = Annotated[float, BeforeValidator(parse_duration), PlainSerializer(format_duration)]
Loss = Annotated[float, BeforeValidator(parse_loss), PlainSerializer(format_loss)]
