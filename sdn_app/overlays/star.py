"""The model goes to each winner by TCP, and each update straight to the consumer."""

from collections.abc import Collection

from topology.network import Network
from topology.routes import ShortestPaths


class Star:
    multicast = False
    relayed = False

    def parents(
        self, consumer: str, senders: Collection[str], network: Network, paths: ShortestPaths
    ) -> dict[str, str]:
        return dict.fromkeys(senders, consumer)
