"""Auction logs as CSV: `utility` and `price`, optionally `estimate` and `bid`, and features.

Whatever could be read in two ways is refused.
"""

import csv
import io
import math
import re
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from bidding.bidders.history import Floats, History
from flowbid_core.errors import InputError
from flowbid_core.reading.sheets import Cells, Form, Sheet, read_sheet
from flowbid_core.reading.spelling import ROUND_THOUSANDS

PRICE_LIMIT = 10_000
"""Bidders keep tables with an entry for each whole price."""

_REQUIRED = "utility", "price"
_RESERVED = *_REQUIRED, "estimate", "bid"
_FORM = Form("log", "utility,price", _RESERVED, _REQUIRED, most_rows=20_000_000, most_mib=512)
_LIKE_A_NUMBER = re.compile(
    r"[-+\N{MINUS SIGN}]?[$€£¥]? ?[.,]?\d[\d\s',]{0,40}(\.\d*)?(,\d+)?([eE][-+]?\d+)? ?[%$€£¥]?"
)
_MISSING = "", "NA", "N/A", "n/a", "NaN", "nan", "NULL", "null", "None"
_SAMPLED = 2_000
_WIDEST = 64  # a wider category is held by reference, or one long cell would widen them all


def read_history(path: Path) -> History:
    """Read a log that may be empty, and in which a lost row has a `bid` but no price."""
    return _history(read_sheet(path, _FORM))


def read_requests(path: Path) -> History:
    """Read a log that can be replayed, so one with every price and utility."""
    sheet = read_sheet(path, _FORM)
    requests = _history(sheet)
    if not len(requests):
        raise InputError(f"{path} has no requests below its header")
    sheet.refuse("price", ~requests.won, "the price, which a replay needs for every request")
    return requests


def to_csv(history: History) -> str:
    """Return the text that `read_history` reads back as `history`."""
    reserved = {name: getattr(history, name) for name in _RESERVED}
    columns = {name: c for name, c in (reserved | history.features).items() if c is not None}
    text = io.StringIO()
    writer = csv.writer(text, lineterminator="\n")
    writer.writerow(columns)
    writer.writerows(zip(*(map(_cell, c.tolist()) for c in columns.values()), strict=True))
    return text.getvalue()


def _cell(value: float | str) -> str:
    if isinstance(value, str):
        return value
    return "" if math.isnan(value) else repr(value).removesuffix(".0")


def _numbers(sheet: Sheet, name: str, optional: bool = False) -> Floats:
    cells = sheet.cells[name]
    missing = np.zeros(len(cells), bool)
    if optional:
        missing = cells == ""
        worded = np.flatnonzero(cells >= "A")
        missing[worded] = [cell in _MISSING for cell in cells[worded]]
    values = np.full(len(cells), math.nan)
    values[~missing] = _floats(cells[~missing] if missing.any() else cells)
    sheet.refuse(name, ~np.isfinite(values) & ~missing, "a plain number such as 1234.5")
    return values


def _floats(cells: Cells) -> Floats:
    """Return NaN from the first cell on that is no number, which halving finds."""
    try:
        return cells.astype(float)
    except ValueError:
        values, half = np.full(len(cells), math.nan), len(cells) // 2
        if half:
            values[:half] = _floats(cells[:half])
            if np.isfinite(values[:half]).all():
                values[half:] = _floats(cells[half:])
        return values


def _feature(sheet: Sheet, name: str) -> NDArray[Any]:
    """A column that is mostly numbers is numbers, so that one slip cannot make it text."""
    cells = sheet.cells[name]
    sample = [cell for cell in cells[:: len(cells) // _SAMPLED | 1] if cell not in _MISSING]
    if 2 * sum(bool(_LIKE_A_NUMBER.fullmatch(cell)) for cell in sample) > len(sample):
        return _numbers(sheet, name)
    width = np.strings.str_len(cells).max(initial=1)
    return cells.astype(object if width > _WIDEST else f"U{width}")


def _check_money(sheet: Sheet, name: str, values: Floats) -> None:
    if sheet.delimiter != ",":  # such a file may come from where 2.000 is two thousand
        doubtful = np.strings.endswith(sheet.cells[name], ".000")
        doubtful[doubtful] = [bool(ROUND_THOUSANDS.match(c)) for c in sheet.cells[name][doubtful]]
        sheet.refuse(name, doubtful, "a whole number with no point, such as 2 or 2000")
    sheet.refuse(name, np.floor(values) < values, "a whole number (use a smaller unit of money)")
    sheet.refuse(name, values > PRICE_LIMIT, f"at most {PRICE_LIMIT} (use a larger unit)")


def _history(sheet: Sheet) -> History:
    censored = "bid" in sheet.cells
    columns = {
        name: _numbers(sheet, name, optional=censored and name in _REQUIRED)
        for name in _RESERVED
        if name in sheet.cells
    }
    for name, values in columns.items():
        sheet.refuse(name, values < 0, "zero or more")
        if name in ("price", "bid"):
            _check_money(sheet, name, values)
    if censored:
        unpaid = np.isnan(columns["price"]) & ~np.isnan(columns["utility"])
        sheet.refuse("price", unpaid, "a price, since the row has a utility")
        unvalued = np.isnan(columns["utility"]) & ~np.isnan(columns["price"])
        sheet.refuse("utility", unvalued, "a utility, since the row has a price")
        sheet.refuse("price", columns["price"] > columns["bid"], "no more than the winning bid")
    features = {name: _feature(sheet, name) for name in sheet.cells if name not in _RESERVED}
    return History(features, **columns)
