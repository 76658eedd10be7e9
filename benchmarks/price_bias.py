"""Estimates a known win rate from censored histories, by three models of the price.

python benchmarks/price_bias.py [--seeds N]
"""

import argparse

import numpy as np

from bidding.bidders.br_network import Network
from bidding.bidders.history import Floats, History
from bidding.bidders.prices import price_law

MAX_BID = 100
AUCTIONS = 20_000
BIDS = 15, 25, 35, 45


def true_law() -> Floats:
    """A gamma law of shape 4 and mean 30, on whole prices."""
    prices = np.arange(MAX_BID + 1.0)
    density: Floats = prices**3 * np.exp(-prices / 7.5)
    return density / float(density.sum())


def censored_history(rng: np.random.Generator) -> History:
    """Bids are uniform up to 60, and ties are drawn by lot."""
    price = rng.choice(MAX_BID + 1, AUCTIONS, p=true_law()).astype(float)
    bid = rng.integers(1, 61, AUCTIONS)
    won = bid >= price + rng.integers(2, size=AUCTIONS)
    hide = np.where(won, 1, np.nan)
    return History({}, price * hide, rng.random(AUCTIONS) * hide, bid=bid.astype(float))


def win_rates(seed: int) -> dict[str, Floats]:
    """Return P(price < b) at each of `BIDS`: the truth, and each model's estimate."""
    rng = np.random.default_rng(seed)
    history, row = censored_history(rng), np.zeros(1, np.int64)
    laws = {
        "truth": true_law(),
        "censored likelihood": price_law(history, MAX_BID),
        "the paper's loss": Network(history, MAX_BID, False, rng).price_laws(row)[0],
        "winners only": Network(history, MAX_BID, True, rng).price_laws(row)[0],
    }
    return {name: np.cumsum(law)[np.array(BIDS) - 1] for name, law in laws.items()}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, default=10)
    runs = [win_rates(seed) for seed in range(parser.parse_args().seeds)]
    print(f"| Model | {' | '.join(f'W({bid})' for bid in BIDS)} | Worst error in a run |")
    print("|---|" + "--:|" * (len(BIDS) + 1))
    for name in runs[0]:
        rates = np.array([run[name] for run in runs])
        figures = *rates.mean(axis=0), np.abs(rates - runs[0]["truth"]).max()
        print(f"| {name} | {' | '.join(f'{figure:.3f}' for figure in figures)} |")


if __name__ == "__main__":
    main()
