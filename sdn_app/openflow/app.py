"""The Ryu application. It passes OpenFlow events to the fabric, and runs the agent beside them."""

import gc
import pkgutil
import socket
import threading
import time
from pathlib import Path
from typing import Any

from flowbid_core.agents import LinksChanged
from flowbid_core.messages import AUCTIONEER
from flowbid_core.notices import Listening
from flowbid_core.state import Outside
from flowbid_core.transport import shell
from flowbid_core.transport.connection import Limits
from flowbid_core.transport.peers import MESSAGE_LIMIT, Transport
from sdn_app.controller import Controller
from sdn_app.openflow import codec, framework, launch, user_apps
from sdn_app.openflow.fabric import OpenFlowFabric
from sdn_app.openflow.framework import handler, ofp_event
from sdn_app.settings import ControllerConfig, NetworkSettings

_REPLIES = [
    ofp_event.EventOFPBarrierReply,
    ofp_event.EventOFPFlowStatsReply,
    ofp_event.EventOFPErrorMsg,
]


class Flowbid(framework.RyuApp):
    """`network` is there for a user's application to read."""

    OFP_VERSIONS = (framework.ofproto.OFP_VERSION,)

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self._config, self._supervisor = launch.receive()
        self.network = self._config.network
        self._fabric = OpenFlowFabric(self._config)
        # The framework parses every reply before any handler sees it, at 0.1 ms for each entry.
        framework.ofproto_parser.register_msg_parser(framework.ofproto.OFP_VERSION)(codec.parse)
        transport = Transport(
            host=AUCTIONEER,
            addresses=self.network.addresses,
            clients={*self.network.consumers, *self.network.owners},
            limits=Limits(MESSAGE_LIMIT, self._config.reply_timeout),
        )
        self._shell = shell.Shell(launch.PROCESS_NAME, transport, self._supervisor)
        user_apps.on_crash(lambda error: shell.fail(error, self._supervisor))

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
        config = self._config
        with shell.reporting_failure(launch.PROCESS_NAME, self._supervisor):
            _await_listening()
            self._supervisor.send(Listening(framework.NAME))
            agent = Controller(self.network, _controller_config(config), self._fabric)
            if config.handed_over:
                agent.take_over(config.handed_over)
            elif config.checkpoint:
                agent.resume(config.checkpoint)
            outside = Outside()
            outside.load(config.outside)
            gc.freeze()  # or a collection would scan the framework, and delay an auction
            self._shell.serve(agent, outside, socket.socket(fileno=config.listener))


def _controller_config(config: launch.LaunchConfig) -> ControllerConfig:
    return ControllerConfig(
        network=NetworkSettings.model_validate_json(config.settings),
        market=pkgutil.resolve_name(config.market_class).model_validate_json(config.market),
        auctioneer=pkgutil.resolve_name(config.auctioneer_class),
        rounds=config.rounds,
        deadline=config.deadline,
        seed=config.seed,
    )


def _await_listening() -> None:
    """Wait for the framework's socket, since a switch that comes early backs off for a second."""
    listening = f":{launch.OPENFLOW_PORT:04X} 00000000:0000 0A"  # no peer, and the state LISTEN
    while listening not in Path("/proc/net/tcp").read_text():
        time.sleep(0.002)
