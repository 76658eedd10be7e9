"""OpenFlow 1.3 requests as bytes, so that a switch gets all of its requests in one write.

The framework takes 0.1 ms to build or read one entry, and a round has thousands. So it builds each
distinct field and instruction once, and entries are put together from those parts here.
"""

import functools
import struct
from collections.abc import Iterator
from typing import Any, NamedTuple

from sdn_app.openflow.framework import PROTOCOL, ofproto, parser
from sdn_app.rules import Entry

XID = 0xF10B1D
"""Marks our requests, and so their replies, apart from those of a user's application."""

_HEADER = struct.Struct(ofproto.OFP_HEADER_PACK_STR)
_FLOW_MOD = struct.Struct(ofproto.OFP_FLOW_MOD_PACK_STR0)
_FLOW_STATS = struct.Struct(ofproto.OFP_FLOW_STATS_0_PACK_STR)
_MATCH = struct.Struct("!HH")  # type and length
_FIELD_HEADER = 4  # bytes, of which the last is the length of the value


class Key(NamedTuple):
    """What identifies an entry within a switch. `fields` are those of its match, encoded."""

    table: int
    priority: int
    fields: frozenset[bytes]


class Encoded(NamedTuple):
    key: Key
    add: bytes
    delete: bytes


def encode(entry: Entry) -> Encoded:
    key = Key(entry.table, entry.priority, frozenset(map(_field, entry.match.items())))
    instructions = _instructions(entry.outputs, entry.group, entry.goto)
    add = _flow_mod(key, entry.cookie, ofproto.OFPFC_ADD, instructions)
    if entry.group is None:
        return Encoded(key, add, delete_flow(key))
    # Deleting a group takes its entries along. A switch that reconnects may have kept it, and would
    # refuse a second. Open vSwitch takes requests in order, so it is there for the entry after it.
    delete = _group_mod(ofproto.OFPGC_DELETE, entry.group, ())
    group = _group_mod(ofproto.OFPGC_ADD, entry.group, entry.outputs)
    return Encoded(key, delete + group + add, delete)


def delete_flow(key: Key) -> bytes:
    return _flow_mod(key, 0, ofproto.OFPFC_DELETE_STRICT, b"")


def barrier() -> bytes:
    return _serialise(parser.OFPBarrierRequest(PROTOCOL))


def flow_stats(table: int | None) -> bytes:
    table_id = ofproto.OFPTT_ALL if table is None else table
    return _serialise(parser.OFPFlowStatsRequest(PROTOCOL, table_id=table_id))


def byte_counts(reply: bytes) -> Iterator[tuple[Key, int]]:
    """Yield each entry of a reply to `flow_stats`, and the bytes that it has matched."""
    at = ofproto.OFP_MULTIPART_REPLY_SIZE
    while at < len(reply):
        length, table, _, _, priority, *_, count = _FLOW_STATS.unpack_from(reply, at)
        yield Key(table, priority, _match_fields(reply, at + _FLOW_STATS.size)), count
        at += length


def parse(datapath: Any, version: int, kind: int, size: int, xid: int, buf: bytes) -> Any:
    """Parse as the framework does, but leave our statistics' entries in `buf` for `byte_counts`."""
    if kind != ofproto.OFPT_MULTIPART_REPLY or xid != XID:
        return parser.msg_parser(datapath, version, kind, size, xid, buf)
    reply = parser.OFPFlowStatsReply(datapath, body=[])
    reply.set_headers(version, kind, size, xid)
    reply.set_buf(buf)
    return reply


def _match_fields(reply: bytes, start: int) -> frozenset[bytes]:
    _, length = _MATCH.unpack_from(reply, start)
    fields = []
    at = start + _MATCH.size
    while at < start + length:
        end = at + _FIELD_HEADER + reply[at + _FIELD_HEADER - 1]
        fields.append(reply[at:end])
        at = end
    return frozenset(fields)


def _flow_mod(key: Key, cookie: int, command: int, instructions: bytes) -> bytes:
    fields = b"".join(sorted(key.fields))  # by type, a field comes after those that it needs
    match = _MATCH.pack(ofproto.OFPMT_OXM, _MATCH.size + len(fields)) + fields
    fixed = _FLOW_MOD.pack(
        cookie,
        0,  # cookie mask
        key.table,
        command,
        0,  # idle time-out
        0,  # hard time-out
        key.priority,
        ofproto.OFP_NO_BUFFER,
        ofproto.OFPP_ANY,
        ofproto.OFPG_ANY,
        0,  # flags
    )
    padding = bytes(-len(match) % 8)
    body = fixed + match + padding + instructions
    size = _HEADER.size + len(body)
    return _HEADER.pack(ofproto.OFP_VERSION, ofproto.OFPT_FLOW_MOD, size, XID) + body


@functools.cache
def _field(field: tuple[str, int | str]) -> bytes:
    name, value = field
    number, packed, mask = ofproto.oxm_from_user(name, value)
    encoded = bytearray()
    ofproto.oxm_serialize(number, packed, mask, encoded, 0)
    return bytes(encoded)


@functools.lru_cache(2**12)
def _instructions(outputs: tuple[int, ...], group: int | None, goto: int | None) -> bytes:
    encoded = bytearray()
    if outputs:
        if group is None:
            actions = [parser.OFPActionOutput(port) for port in outputs]
        else:
            actions = [parser.OFPActionGroup(group)]
        parser.OFPInstructionActions(ofproto.OFPIT_APPLY_ACTIONS, actions).serialize(encoded, 0)
    if goto is not None:
        parser.OFPInstructionGotoTable(goto).serialize(encoded, len(encoded))
    return bytes(encoded)


@functools.lru_cache(2**12)
def _group_mod(command: int, group: int, outputs: tuple[int, ...]) -> bytes:
    buckets = [parser.OFPBucket(actions=[parser.OFPActionOutput(port)]) for port in outputs]
    return _serialise(parser.OFPGroupMod(PROTOCOL, command, ofproto.OFPGT_ALL, group, buckets))


def _serialise(message: Any) -> bytes:
    message.set_xid(XID)
    message.serialize()
    return bytes(message.buf)
