"""Reads the iPinYou 2013 campaigns from a folder of `ipinyou-CAMPAIGN-*` files."""

import json
from pathlib import Path

import numpy as np

from bidding.bidders.history import History
from bidding.forward.log import read_history, read_requests

CAMPAIGNS = 1458, 2997


def load(folder: Path, campaign: int) -> tuple[History, History]:
    """Return a campaign's history and its requests."""
    stem = Path(folder, f"ipinyou-{campaign}")
    totals = Path(f"{stem}-history-totals.json")
    history = _expand(totals) if totals.exists() else read_history(Path(f"{stem}-history.csv"))
    return history, read_requests(Path(f"{stem}-requests.csv"))


def _expand(path: Path) -> History:
    """Return shuffled rows that have these totals. Which of them were clicked is not known."""
    totals = json.loads(path.read_text())
    counts = totals["price_counts"]
    price = np.repeat(np.arange(len(counts), dtype=float), counts)
    utility = (np.arange(len(price)) < totals["utility"]).astype(float)
    rng = np.random.default_rng(0)
    return History({}, rng.permutation(price), rng.permutation(utility))
