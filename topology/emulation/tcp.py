"""The hosts' TCP, set so that the links decide a transfer's time and not the machine's defaults."""

import math
from pathlib import Path

from topology.network import Network
from topology.routes import routes_from
from topology.traffic import FRAME_BYTES, delay_of, frames_per_segment

_WINDOWS = 4  # a socket's buffer also holds the kernel's bookkeeping, and data not yet sent
_LARGEST_BUFFER = 2**28
# Linux waits 200 ms more than the round trip before it resends a message's last packet, which
# would be most of a round. This is still longer than a delayed acknowledgement, at 40 ms.
_LOSSY_RTO_MIN = "50ms"
_CONNECT_RETRY_SECONDS = 0.1
_QUEUED_SECONDS = 0.015  # what a window must hold beyond the links' round trip, for busy switches
_FIRST_WINDOW, _WIDEST_FIRST_WINDOW = 10, 1000  # frames


class Tuning:
    def __init__(self, network: Network, links_may_fail: bool = False) -> None:
        self._network = network
        directions = [each for link in network.links for each in (link.there, link.back)]
        rates = [direction.bandwidth for direction in directions if direction.bandwidth]
        delayed = any(direction.delay for direction in directions)
        self._frames = frames_per_segment(network)
        self._fastest = max(rates, default=1e12)
        self._round_trip = _longest_round_trip(network) if delayed else 0.0
        self.lossy = any(direction.loss for direction in directions)
        self._may_lose_packets = self.lossy or links_may_fail
        # Without loss, delay or background, slow start would wait for the emulator alone.
        idle = not (self._may_lose_packets or self._round_trip or network.background)
        slowest = min(rates, default=math.inf)
        frames = min(slowest / 8 * _QUEUED_SECONDS / FRAME_BYTES, _WIDEST_FIRST_WINDOW)
        self._first_window = max(math.ceil(frames), _FIRST_WINDOW) if idle else _FIRST_WINDOW

    @property
    def connect_retry(self) -> float | None:
        """When to try again to connect. Linux's one second would be most of a round."""
        return _CONNECT_RETRY_SECONDS + self._round_trip if self._may_lose_packets else None

    def route_options(self, host: str) -> str:
        # Machines differ in their default congestion control, and results should not.
        options = ["congctl cubic"]
        if self._may_lose_packets:
            options.append(f"rto_min {_LOSSY_RTO_MIN}")
        if self._first_window > _FIRST_WINDOW:
            options.append(f"initcwnd {self._first_window} initrwnd {self._first_window}")
        if self._network.background and math.isfinite(frames := self._enough_in_flight(host)):
            # No queue drops, so a sender would queue its whole model behind a congested link,
            # where no reroute can reach it.
            options.append(f"cwnd lock {max(math.ceil(frames), _FIRST_WINDOW)}")
        return " ".join(options)

    def apply(self, host: str) -> None:
        """Tune the calling thread's network namespace, which is this host's."""
        # Left alone, TCP sends two frames at a time on a shared link, and each switch pays for it.
        _setting("tcp_min_tso_segs").write_text(str(self._frames))
        # A buffer that holds less than a round trip's bytes would cap the rate of a long path.
        links = self._network.neighbours
        switch = self._network.hosts[host].switch
        for name, direction in ("tcp_wmem", links[host][switch]), ("tcp_rmem", links[switch][host]):
            rate = direction.bandwidth or self._fastest
            needed = min(round(_WINDOWS * rate / 8 * self._round_trip), _LARGEST_BUFFER)
            least, initial, most = map(int, _setting(name).read_text().split())
            initial = max(initial, 2 * self._first_window * FRAME_BYTES)
            _setting(name).write_text(f"{least} {initial} {max(most, needed, initial)}")

    def _enough_in_flight(self, host: str) -> float:
        """Return how many frames keep the fastest path from a host busy."""
        network = self._network
        cores = (link for link in network.links if link.a in network.switches)
        core = max(each.bandwidth or math.inf for link in cores for each in (link.there, link.back))
        access = network.neighbours[host][network.hosts[host].switch].bandwidth or math.inf
        return min(access, core) / 8 * (self._round_trip + _QUEUED_SECONDS) / FRAME_BYTES


def _longest_round_trip(network: Network) -> float:
    """Return a bound: any host reaches any other by direction of the first consumer."""
    routes = routes_from(network, network.consumers[0]).values()
    return 2 * max(delay_of(network, route) + delay_of(network, route[::-1]) for route in routes)


def _setting(name: str) -> Path:
    return Path("/proc/sys/net/ipv4", name)
