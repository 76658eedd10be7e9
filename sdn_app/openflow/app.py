"""The Ryu application. It passes OpenFlow events to the fabric, and runs the agent beside them."""

import gc
import os
import socket
import threading
import time
from pathlib import Path
from typing import Any

from pydantic import TypeAdapter

from bidding.settings import MarketSettings
from flowbid_core import randomness
from flowbid_core.agents import LinksChanged
from flowbid_core.messages import AUCTIONEER
from flowbid_core.notices import Listening, Order
from flowbid_core.state import Outside
from flowbid_core.transport import shell
from flowbid_core.transport.connection import Limits
from flowbid_core.transport.peers import WORDS_LIMIT, Transport
from flowbid_core.wire import Channel
from sdn_app.controller import Controller
from sdn_app.openflow import framework, guests
from sdn_app.openflow.fabric import OpenFlowFabric
from sdn_app.openflow.framework import handler, ofp_event
from sdn_app.openflow.launch import CHANNEL_VARIABLE, OPENFLOW_PORT, LaunchConfig
from sdn_app.settings import ControllerConfig, NetworkSettings

_REPLIES = [
    ofp_event.EventOFPBarrierReply,
    ofp_event.EventOFPFlowStatsReply,
    ofp_event.EventOFPErrorMsg,
]


# The framework asks for further applications as it imports this one, so the briefing comes first.
_socket = socket.socket(fileno=int(os.environ[CHANNEL_VARIABLE]))
_launch_config = Channel[LaunchConfig](_socket, LaunchConfig).receive()
_supervisor = Channel[Order](_socket, Order)
with shell.reporting_failure("the controller", _supervisor):
    _settings = NetworkSettings.model_validate_json(_launch_config.settings)
    for _path in _settings.apps:
        framework.app_manager.require_app(guests.load(_path))
    with randomness.seeded(_launch_config.seed):  # for their constructors
        pass


class Flowbid(framework.RyuApp):
    """`network` is there for a user's application to read."""

    OFP_VERSIONS = (framework.ofproto.OFP_VERSION,)

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self.network = _launch_config.network
        self._fabric = OpenFlowFabric(_launch_config)
        network, limits = self.network, Limits(WORDS_LIMIT, _launch_config.reply_timeout)
        callers = {*network.consumers, *network.owners}
        exchange = Transport(AUCTIONEER, network.addresses, callers, limits)
        self._shell = shell.Shell("the controller", exchange, _supervisor)
        guests.on_crash(lambda error: shell.fail(error, _supervisor))

    def start(self) -> None:
        super().start()
        threading.Thread(target=self._serve, daemon=True).start()

    @handler.set_ev_cls(ofp_event.EventOFPStateChange, handler.MAIN_DISPATCHER)
    def _on_switch(self, event: Any) -> None:
        self._fabric.connected(event.datapath)
        self._shell.post(LinksChanged())

    @handler.set_ev_cls(ofp_event.EventOFPStateChange, handler.DEAD_DISPATCHER)
    def _on_switch_gone(self, event: Any) -> None:
        self._fabric.disconnected(event.datapath)
        self._shell.post(LinksChanged())

    # The framework sends this once it has noted the port's new state.
    @handler.set_ev_cls(ofp_event.EventOFPPortStateChange, handler.MAIN_DISPATCHER)
    def _on_port(self, _event: Any) -> None:
        self._shell.post(LinksChanged())

    @handler.set_ev_cls(_REPLIES, handler.MAIN_DISPATCHER)
    def _on_reply(self, event: Any) -> None:
        self._fabric.replied(event.msg)

    def _serve(self) -> None:
        launch_config = _launch_config
        with shell.reporting_failure("the controller", _supervisor):
            _await_listening()
            _supervisor.send(Listening(framework.NAME))
            market = TypeAdapter[MarketSettings](MarketSettings).validate_json(launch_config.market)
            config = ControllerConfig(
                _settings, market, launch_config.rounds, launch_config.deadline, launch_config.seed
            )
            agent = Controller(self.network, config, self._fabric)
            if launch_config.stopped:
                agent.take_over(launch_config.stopped)
            elif launch_config.kept:
                agent.resume(launch_config.kept)
            (outside := Outside()).load(launch_config.outside)
            gc.freeze()  # or a collection would go over the framework, and hold up an auction
            self._shell.serve(agent, outside, socket.socket(fileno=launch_config.listener))


def _await_listening() -> None:
    """Wait for the framework's socket, since a switch that comes early backs off for a second."""
    while f":{OPENFLOW_PORT:04X} 00000000:0000 0A" not in Path("/proc/net/tcp").read_text():
        time.sleep(0.002)
