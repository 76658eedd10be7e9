"""Real switches behind the Fabric protocol.

The framework's thread only hands things over. All waiting is done by the agent's thread, one
request at a time, so one transaction id serves them all.
"""

import functools
import queue
import threading
import time
from collections import defaultdict
from collections.abc import Iterable, Mapping, Set
from typing import Any

from flowbid_core.errors import RunError
from flowbid_core.units import format_duration
from sdn_app.fabric import Diff, Reconciled
from sdn_app.openflow import codec
from sdn_app.openflow.framework import ofproto, parser
from sdn_app.openflow.launch import LaunchConfig
from sdn_app.openflow.vswitchd import flush_cache
from sdn_app.rules import USER, Rule, compile_rule
from topology.network import Hop


class OpenFlowFabric:
    is_real = True

    def __init__(self, config: LaunchConfig) -> None:
        self._config = config
        self._network = config.network
        self._names = {switch.dpid: name for name, switch in self._network.switches.items()}
        self._datapaths: dict[str, Any] = {}
        self._newly_connected: set[str] = set()
        self._everyone_connected = threading.Event()
        self._installed: dict[str, dict[codec.Key, Rule]] = {
            name: {} for name in self._names.values()
        }
        self._replies: queue.SimpleQueue[tuple[str, Any]] = queue.SimpleQueue()
        # Owners win again and again, and encoding costs more than sending.
        self._encoded = functools.lru_cache(2**16)(
            lambda rule: codec.encode(compile_rule(rule, self._network))
        )

    def connected(self, datapath: Any) -> None:
        if name := self._names.get(datapath.id):
            self._datapaths[name] = datapath
            self._newly_connected.add(name)
            if len(self._datapaths) == len(self._names):
                self._everyone_connected.set()

    def disconnected(self, datapath: Any) -> None:
        name = self._names.get(datapath.id)
        if name and self._datapaths.get(name) is datapath:
            del self._datapaths[name]
            self._replies.put((name, None))

    def replied(self, message: Any) -> None:
        name = self._names.get(message.datapath.id)
        if not name:
            return
        if message.xid == codec.XID:
            self._replies.put((name, message))
        elif isinstance(message, parser.OFPErrorMsg):
            raise self._refusal(name, message, "a request from network.apps")

    def reconcile(self, rules: Set[Rule]) -> Reconciled:
        self._await_switches()
        for rule in rules:
            self._installed[rule.switch][self._encoded(rule).key] = rule
        return self._synchronise()

    def failed_links(self) -> frozenset[Hop]:
        """A switch that is not connected has lost all its links."""
        if self._newly_connected:  # one that was stopped comes back empty
            self._synchronise()
        links = ((link.a, link.b) for link in self._network.links)
        return frozenset((a, b) for a, b in links if self._is_down(a, b) or self._is_down(b, a))

    def apply(self, diff: Diff) -> float:
        began = time.monotonic()
        requests: defaultdict[str, list[bytes]] = defaultdict(list)
        for rule in diff.removed:
            key, _, delete = self._encoded(rule)
            del self._installed[rule.switch][key]
            requests[rule.switch].append(delete)
        for rule in diff.added:
            key, add, _ = self._encoded(rule)
            self._installed[rule.switch][key] = rule
            requests[rule.switch].append(add)
        self._ask({switch: b"".join(mods) for switch, mods in requests.items()})
        seconds = time.monotonic() - began
        self._flush()
        return seconds

    def read(self, table: int | None = None) -> dict[Rule, int]:
        self._flush()
        counters = {}
        for switch, reply in self._ask(dict.fromkeys(self._installed, codec.flow_stats(table))):
            for key, count in codec.byte_counts(reply.buf):
                if rule := self._installed[switch].get(key):
                    counters[rule] = count
        return counters

    def _synchronise(self) -> Reconciled:
        """Bring the tables of newly connected switches into line with `_installed`."""
        held: dict[str, set[codec.Key]] = {}
        while self._newly_connected:
            held[self._newly_connected.pop()] = set()
        for switch, reply in self._ask(dict.fromkeys(held, codec.flow_stats(None))):
            held[switch].update(key for key, _ in codec.byte_counts(reply.buf))
        requests = {}
        kept = added = removed = 0
        for switch, keys in held.items():
            wanted = self._installed[switch]
            unwanted = {key for key in keys - wanted.keys() if key.table != USER}
            lacking = wanted.keys() - keys
            adding = (self._encoded(wanted[key]).add for key in lacking)
            requests[switch] = b"".join([*map(codec.delete_flow, unwanted), *adding])
            kept += len(wanted) - len(lacking)
            added += len(lacking)
            removed += len(unwanted)
        self._ask(requests)
        self._flush()
        return Reconciled(kept, added, removed)

    def _is_down(self, node: str, neighbour: str) -> bool:
        if node not in self._installed:
            return False
        datapath = self._datapaths.get(node)
        port = datapath and datapath.ports.get(self._network.ports[node, neighbour])
        return not port or bool(port.state & ofproto.OFPPS_LINK_DOWN)

    def _flush(self) -> None:
        flush_cache(self._config.vswitchd_socket, self._config.reply_timeout)

    def _await_switches(self) -> None:
        if not self._everyone_connected.wait(self._config.startup_timeout):
            absent = self._titles(set(self._installed) - set(self._datapaths))
            raise RunError(f"{absent} did not connect to the controller (timeouts.startup)")

    def _ask(self, requests: Mapping[str, bytes]) -> list[tuple[str, Any]]:
        """Send each switch its requests and a barrier; return the replies before the barriers'.

        One that is not connected is synchronised when it connects.
        """
        while not self._replies.empty():  # notice of a switch that left between two requests
            self._replies.get()
        barrier = codec.barrier()
        waiting = set()
        replies = []
        for switch, request in requests.items():
            datapath = self._datapaths.get(switch)
            if datapath and datapath.send(request + barrier):
                waiting.add(switch)
        while waiting:
            try:
                switch, reply = self._replies.get(timeout=self._config.reply_timeout)
            except queue.Empty:
                limit = format_duration(self._config.reply_timeout)
                raise RunError(
                    f"{self._titles(waiting)} did not answer the controller in {limit} "
                    "(timeouts.reply)"
                ) from None
            if isinstance(reply, parser.OFPErrorMsg):
                raise self._refusal(switch, reply, "a request")
            if reply is None or isinstance(reply, parser.OFPBarrierReply):
                waiting.discard(switch)
            else:
                replies.append((switch, reply))
        return replies

    def _refusal(self, switch: str, error: Any, what: str) -> RunError:
        reason = ofproto.ofp_error_code_to_str(error.type, error.code)
        return RunError(f"{self._titles([switch])} refused {what}: {reason}")

    def _titles(self, switches: Iterable[str]) -> str:
        return ", ".join(map(self._network.title, sorted(switches)))
