"""What a kind of overlay decides. Rules, predictions and messages all follow from its answers."""

from collections.abc import Collection, Mapping
from typing import Protocol

from topology.network import Network
from topology.routes import ShortestPaths


class OverlayScheme(Protocol):
    multicast: bool
    """Whether the model goes down once, copied by the switches, and not once to each winner."""

    relayed: bool
    """Whether a parent may be another host than the consumer, which then sees only sums."""

    def parents(
        self, consumer: str, senders: Collection[str], network: Network, paths: ShortestPaths
    ) -> Mapping[str, str]:
        """Return the host that receives and adds each sender's update, parents before children.

        Every chain of parents must end at the consumer. `network` has only the links that work,
        and the senders can all reach the consumer. If `relayed`, this is asked again whenever a
        round loses a sender.
        """
