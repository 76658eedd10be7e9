"""Our OpenFlow bytes, against os-ken's own serialiser and parser."""

import struct

import pytest
from hypothesis import given
from hypothesis import strategies as st
from os_ken.ofproto import ofproto_parser, ofproto_protocol
from os_ken.ofproto import ofproto_v1_3 as of
from os_ken.ofproto import ofproto_v1_3_parser as parser

from sdn_app.openflow import codec
from sdn_app.rules import Entry, Rule, RuleKind, compile_rule
from tests.sdn_app.pipeline import network_of

SWITCH = ofproto_protocol.ProtocolDesc(of.OFP_VERSION)
XID = 0xF10B1D

# The ports of s1 are 1: s2, 2: c1, 3: the auctioneer and 4: b1.
# Those of s2 are 1: s1, 2: o1, 3: o2 and 4: b2.
HOMES = {"c1": "s1", "o1": "s2", "o2": "s2", "auctioneer": "s1", "b1": "s1", "b2": "s2"}
NETWORK = network_of({("s1", "s2"): (None, None)}, HOMES)
C1, O1, O2, AUCTIONEER, B1, B2 = (f"10.0.0.{number}" for number in range(1, 7))


def ip(**fields):
    return {"eth_type": 0x0800, **fields}


def apply(*actions):
    return [parser.OFPInstructionActions(of.OFPIT_APPLY_ACTIONS, list(actions))]


def output(*ports):
    return apply(*map(parser.OFPActionOutput, ports))


def goto(table):
    return [parser.OFPInstructionGotoTable(table)]


def flow(table, priority, match, instructions=(), cookie=0):
    return {
        "table_id": table,
        "priority": priority,
        "match": match,
        "instructions": list(instructions),
        "cookie": cookie,
    }


def serialised(message):
    message.set_xid(XID)
    message.serialize()
    return bytes(message.buf)


def flow_mod(command, match, **fields):
    return serialised(
        parser.OFPFlowMod(
            SWITCH,
            command=command,
            match=parser.OFPMatch(**match),
            out_port=of.OFPP_ANY,
            out_group=of.OFPG_ANY,
            **fields,
        )
    )


def strict_delete(table_id, priority, match, **_):
    return flow_mod(of.OFPFC_DELETE_STRICT, match, table_id=table_id, priority=priority)


FLOWS = {
    Rule("s2", RuleKind.HOST, source="o1", ingress="o1"): flow(
        0, 100, ip(in_port=2, eth_src="02:00:00:00:00:02", ipv4_src=O1), goto(1)
    ),
    Rule("s2", RuleKind.TRUNK, ingress="s1"): flow(0, 100, {"in_port": 1}, goto(1)),
    Rule("s1", RuleKind.SPOOFED): flow(0, 0, {}),
    Rule("s1", RuleKind.UNCLAIMED): flow(1, 0, {}, goto(2)),
    Rule("s2", RuleKind.MODEL_OUT, "c1", "o2", egress=("o2",), overlay="c1"): flow(
        2, 200, ip(ipv4_src=C1, ipv4_dst=O2, ip_proto=6, tcp_dst=7100), output(3), 0xC1
    ),
    Rule("s2", RuleKind.MODEL_BACK, "o2", "c1", egress=("s1",), overlay="c1", generation=3): flow(
        2, 203, ip(ipv4_src=O2, ipv4_dst=C1, ip_proto=6, tcp_src=7100), output(1), 0xC1
    ),
    Rule("s1", RuleKind.BACKGROUND, "b1", "b2", egress=("s2",)): flow(
        2, 150, ip(ipv4_src=B1, ipv4_dst=B2, ip_proto=17, udp_dst=7102), output(1)
    ),
    Rule("s1", RuleKind.AUCTION, source="auctioneer"): flow(
        2, 100, ip(ipv4_src=AUCTIONEER, ip_proto=6, tcp_src=7101), goto(3)
    ),
    Rule("s1", RuleKind.AUCTION, destination="auctioneer"): flow(
        2, 100, ip(ipv4_dst=AUCTIONEER, ip_proto=6, tcp_dst=7101), goto(3)
    ),
    Rule("s1", RuleKind.UNCOUNTED): flow(2, 0, {}, goto(3)),
    Rule("s1", RuleKind.MEMBER, "o1", "c1", egress=("c1",), overlay="c1"): flow(
        3, 200, ip(ipv4_src=O1, ipv4_dst=C1), output(2), 0xC1
    ),
    Rule("s2", RuleKind.CONTROL, "auctioneer", "o1", egress=("o1",)): flow(
        3, 100, ip(ipv4_src=AUCTIONEER, ipv4_dst=O1), output(2)
    ),
    Rule("s1", RuleKind.CONTROL, destination="auctioneer", egress=("auctioneer",)): flow(
        3, 100, ip(ipv4_dst=AUCTIONEER), output(3)
    ),
    Rule("s1", RuleKind.UNMATCHED): flow(3, 0, {}),
}
COPY = Rule("s2", RuleKind.MODEL_COPY, "c1", egress=("o1", "o2"), overlay="c1")
COPY_FLOW = flow(
    2,
    200,
    ip(ipv4_src=C1, ipv4_dst="224.0.0.1", ip_proto=17, udp_dst=7100),
    apply(parser.OFPActionGroup(0xC1)),
    0xC1,
)


def encode(rule):
    return codec.encode(compile_rule(rule, NETWORK))


def test_the_cases_here_cover_every_kind_of_rule():
    assert {rule.kind for rule in (*FLOWS, COPY)} == set(RuleKind)


@pytest.mark.parametrize("rule", FLOWS, ids=lambda rule: rule.kind.name)
def test_an_entry_is_added_and_deleted_by_the_bytes_of_os_ken(rule):
    encoded = encode(rule)
    assert encoded.add == flow_mod(of.OFPFC_ADD, **FLOWS[rule])
    assert encoded.delete == codec.delete_flow(encoded.key) == strict_delete(**FLOWS[rule])


def test_a_group_replaces_any_old_one_before_its_entry_is_added():
    buckets = [parser.OFPBucket(actions=[parser.OFPActionOutput(port)]) for port in (2, 3)]
    delete = serialised(parser.OFPGroupMod(SWITCH, of.OFPGC_DELETE, of.OFPGT_ALL, 0xC1))
    add = serialised(parser.OFPGroupMod(SWITCH, of.OFPGC_ADD, of.OFPGT_ALL, 0xC1, buckets))
    encoded = encode(COPY)
    assert encoded.add == delete + add + flow_mod(of.OFPFC_ADD, **COPY_FLOW)
    assert encoded.delete == delete


ports = st.integers(1, of.OFPP_MAX)
addresses = st.ip_addresses(v=4).map(str)
FIELDS = {
    "in_port": ports,
    "eth_src": st.binary(min_size=6, max_size=6).map(lambda mac: mac.hex(":")),
    "eth_type": st.just(0x0800),
    "ip_proto": st.just(6),
    "ipv4_src": addresses,
    "ipv4_dst": addresses,
    "tcp_src": st.integers(0, 2**16 - 1),
    "tcp_dst": st.integers(0, 2**16 - 1),
}
entries = st.builds(
    Entry,
    table=st.integers(0, 3),
    priority=st.integers(0, 2**16 - 1),
    cookie=st.integers(0, 2**64 - 1),
    match=st.fixed_dictionaries({}, optional=FIELDS),
    outputs=st.lists(ports, max_size=3).map(tuple),
    group=st.none(),
    goto=st.none() | st.integers(1, 3),
)


@given(entries)
def test_os_ken_parses_any_entry_back(entry):
    add = codec.encode(entry).add
    version, kind, size, xid = ofproto_parser.header(add)
    assert (version, kind, size, xid) == (4, of.OFPT_FLOW_MOD, len(add), XID)
    read = parser.msg_parser(SWITCH, version, kind, size, xid, add)
    assert (read.table_id, read.priority, read.cookie) == (
        entry.table,
        entry.priority,
        entry.cookie,
    )
    assert dict(read.match.items()) == entry.match
    actions = [action for each in read.instructions for action in getattr(each, "actions", ())]
    assert tuple(action.port for action in actions) == entry.outputs
    tables = [each.table_id for each in read.instructions if each.type == of.OFPIT_GOTO_TABLE]
    assert tables == ([entry.goto] if entry.goto else [])


def test_requests_are_the_bytes_that_the_specification_gives():
    assert codec.barrier().hex(" ", 4) == "04140008 00f10b1d"
    for table, number in (2, "02"), (0, "00"), (None, "ff"):
        assert codec.flow_stats(table).hex(" ", 4).split() == [
            *("04120038", "00f10b1d"),  # a multipart request of 56 bytes
            *("00010000", "00000000"),  # for flows
            *(f"{number}000000", "ffffffff", "ffffffff", "00000000"),  # to any port or group
            *["00000000"] * 4,  # with any cookie
            *("00010004", "00000000"),  # and any match
        ]


def stats_reply(counted_flows, xid=XID):
    """Return a switch's reply. os-ken has no serialiser for one, but for its parts."""
    body = bytearray()
    for entry, count in counted_flows:
        parts = bytearray()
        parser.OFPMatch(**entry["match"]).serialize(parts, 0)
        for instruction in entry["instructions"]:
            instruction.serialize(parts, len(parts))
        body += struct.pack("!HBxII", 48 + len(parts), entry["table_id"], 7, 8)  # and its age
        body += struct.pack("!H10xQQQ", entry["priority"], entry["cookie"], 9, count) + parts
    size = 16 + len(body)
    return struct.pack("!BBHIHH4x", 4, of.OFPT_MULTIPART_REPLY, size, xid, of.OFPMP_FLOW, 0) + body


def parsed_by(parse, message):
    return parse(SWITCH, *ofproto_parser.header(message), message)


def test_counters_are_read_as_os_ken_reads_them_and_under_the_key_that_was_added():
    flows = FLOWS | {COPY: COPY_FLOW}
    counts = {rule: 2**40 + number for number, rule in enumerate(flows)}
    reply = stats_reply((flows[rule], counts[rule]) for rule in flows)
    theirs = parsed_by(parser.msg_parser, reply).body
    assert [(s.table_id, s.priority, dict(s.match.items()), s.byte_count) for s in theirs] == [
        (entry["table_id"], entry["priority"], entry["match"], counts[rule])
        for rule, entry in flows.items()
    ]
    ours = dict(codec.byte_counts(parsed_by(codec.parse, reply).buf))
    assert ours == {encode(rule).key: count for rule, count in counts.items()}
    assert len(ours) == len(flows)


def test_an_empty_table_has_no_counters():
    assert list(codec.byte_counts(stats_reply([]))) == []


def test_an_entry_that_we_did_not_add_can_be_deleted_by_its_key():
    masked = flow(3, 7, ip(ipv4_dst=("10.9.0.0", "255.255.0.0"), vlan_vid=0x1005), output(1))
    ((key, _),) = codec.byte_counts(stats_reply([(masked, 0)]))
    assert codec.delete_flow(key) == strict_delete(**masked)


def test_a_reply_to_another_application_is_parsed_in_full():
    reply = parsed_by(codec.parse, stats_reply([(COPY_FLOW, 1234)], xid=5))
    assert [(stats.cookie, stats.byte_count) for stats in reply.body] == [(0xC1, 1234)]


def test_a_barrier_reply_and_an_error_are_parsed_in_full():
    barrier = parsed_by(codec.parse, bytes.fromhex("04150008 00f10b1d"))
    assert (type(barrier), barrier.xid) == (parser.OFPBarrierReply, XID)
    error = parsed_by(codec.parse, bytes.fromhex("0401000c 00f10b1d 00050001"))
    assert (error.type, error.code) == (of.OFPET_FLOW_MOD_FAILED, of.OFPFMFC_TABLE_FULL)
