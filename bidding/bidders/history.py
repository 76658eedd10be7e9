"""One consumer's past auctions, oldest first, as columns."""

import itertools
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, Self

import msgspec
import numpy as np
from numpy.typing import NDArray

from bidding.bidders.features import Features

Floats = NDArray[np.float64]


class Record(NamedTuple):
    """One auction of a market, as its consumer saw it."""

    features: Features
    bid: int
    price: int | None
    utility: float | None


class Records(list[Record]):
    """They are saved in every round, so they go as columns, with each owner's features once."""

    def __init__(self) -> None:
        self._told: dict[object, Features] = {}

    def add(self, features: Features, bid: int) -> None:
        owner = features.get("owner")
        if self._told.get(owner) != features:
            self._told[owner] = features
        self.append(Record(self._told[owner], bid, None, None))

    def state_dict(self) -> bytes:
        features, *columns = zip(*self, strict=True) if self else [()]
        keys = list(map(id, features))
        return msgspec.msgpack.encode([dict(zip(keys, features, strict=True)), keys, *columns])

    def load_state_dict(self, saved: bytes) -> None:
        features, keys, *columns = msgspec.msgpack.decode(saved)
        self[:] = map(Record._make, zip(map(features.get, keys), *columns, strict=True))


@dataclass(frozen=True)
class History:
    """`price` and `utility` are NaN in a lost row, of which it is only known that price >= bid.

    `bid` is None for a log in which every price is known. A feature's column holds floats, or
    text for a category.
    """

    features: dict[str, NDArray[Any]]
    price: Floats
    utility: Floats
    bid: Floats | None = None
    estimate: Floats | None = None

    def __len__(self) -> int:
        return len(self.price)

    @property
    def won(self) -> NDArray[np.bool_]:
        return ~np.isnan(self.price)

    @classmethod
    def of(cls, records: Sequence[Record]) -> Self:
        names = dict.fromkeys(itertools.chain.from_iterable(r.features for r in records))
        return cls(
            {name: np.array([record.features[name] for record in records]) for name in names},
            price=np.array([record.price for record in records], float),
            utility=np.array([record.utility for record in records], float),
            bid=np.array([record.bid for record in records], float),
        )
