"""What an auctioneer can know of a bidder beside its price: its link, and what it claims."""

import math
from typing import NamedTuple

from bidding.market import Reach
from bidding.reverse.messages import Bid, Requirements


class Signals(NamedTuple):
    """`rate` is the bits per second that reach the bidder now, and `mean_rate` its mean so far.

    The three times are predictions, in seconds. `label_mix` is each class's share of its samples,
    and is empty unless the mechanism has announced the rule `report_labels`.
    """

    place: str
    rate: float
    mean_rate: float
    download: float
    training: float
    upload: float
    label_mix: tuple[float, ...] = ()

    @property
    def seconds(self) -> float:
        """The whole job's time, which is infinite while the link carries nothing."""
        return self.download + self.training + self.upload


def signals_of(
    bid: Bid, requirements: Requirements, reach: Reach, label_mix: tuple[float, ...]
) -> Signals:
    """Training is timed by what the bid claims, so a bid that claims no speed never ends."""
    epochs = bid.attributes.get("epochs", requirements.task.epochs)
    cycles = epochs * bid.samples * requirements.cycles_per_sample
    hertz = bid.attributes.get("frequency", 0.0) * 1e9 * reach.cores
    training = cycles / hertz if hertz > 0 else math.inf
    return Signals(
        reach.place, reach.rate, reach.mean_rate, reach.download, training, reach.upload, label_mix
    )
