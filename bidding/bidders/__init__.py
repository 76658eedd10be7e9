"""The built-in bidders. Each is imported when it is asked for, since some need torch."""

import importlib
from collections.abc import Iterator, Mapping

from bidding.bidders.bidder import Bidder
from flowbid_core.plugins import Slot

_HOMES = {
    "paced": "paced.Paced",
    "const": "const.Const",
    "rand": "rand.Rand",
    "bmub": "bmub.Bmub",
    "lin": "lin.Lin",
    "bm": "bm.BiddingMachine",
    "fbs": "fbs.FbSimple",
    "fbc": "fbc.FbComplex",
    "rlb": "rlb.Rlb",
    "br-linear": "br.BrLinear",
    "br-concave": "br.BrConcave",
    "br-winners-only": "br.BrWinnersOnly",
}


class _BuiltIns(Mapping[str, type[Bidder]]):
    def __getitem__(self, name: str) -> type[Bidder]:
        module, cls = _HOMES[name].split(".")
        found: type[Bidder] = getattr(importlib.import_module(f"{__name__}.{module}"), cls)
        return found

    def __contains__(self, name: object) -> bool:  # Mapping's own would import the bidder
        return name in _HOMES

    def __iter__(self) -> Iterator[str]:
        return iter(_HOMES)

    def __len__(self) -> int:
        return len(_HOMES)


BIDDER: Slot[Bidder] = Slot("market.bidders", ("bid",), _BuiltIns())
