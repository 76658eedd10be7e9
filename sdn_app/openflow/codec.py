"""OpenFlow 1.3 requests as bytes, so that a switch gets all of its share in one write."""

from typing import Any

from sdn_app.openflow.framework import PROTOCOL, ofproto, parser
from sdn_app.rules import Entry


def add(entry: Entry) -> bytes:
    instructions = []
    if entry.output is not None:
        actions = [parser.OFPActionOutput(entry.output)]
        instructions.append(parser.OFPInstructionActions(ofproto.OFPIT_APPLY_ACTIONS, actions))
    if entry.goto is not None:
        instructions.append(parser.OFPInstructionGotoTable(entry.goto))
    return _flow_mod(entry, command=ofproto.OFPFC_ADD, instructions=instructions)


def delete(entry: Entry) -> bytes:
    anywhere = {"out_port": ofproto.OFPP_ANY, "out_group": ofproto.OFPG_ANY}
    return _flow_mod(entry, command=ofproto.OFPFC_DELETE_STRICT, **anywhere)


def barrier() -> bytes:
    return _serialise(parser.OFPBarrierRequest(PROTOCOL))


def flow_stats(table: int | None) -> bytes:
    table_id = ofproto.OFPTT_ALL if table is None else table
    return _serialise(parser.OFPFlowStatsRequest(PROTOCOL, table_id=table_id))


def _flow_mod(entry: Entry, **fields: Any) -> bytes:
    match = parser.OFPMatch(**entry.match)
    where = {"table_id": entry.table, "priority": entry.priority, "cookie": entry.cookie}
    return _serialise(parser.OFPFlowMod(PROTOCOL, match=match, **where, **fields))


def _serialise(message: Any) -> bytes:
    message.serialize()
    return bytes(message.buf)
