"""Who is absent and why, and what is sent again after a connection breaks."""

import pytest

from flowbid_core.agents import Lost, Send
from flowbid_core.messages import Receipt, Rejoin
from sdn_app.presence import Presence
from tests.sdn_app.pipeline import network_of
from topology.routes import ShortestPaths

HOMES = {"auctioneer": "s1", "c1": "s1", "o1": "s1", "o2": "s2", "o3": "s2"}
NETWORK = network_of({("s1", "s2"): (None, None)}, HOMES)
SPLIT = ShortestPaths(NETWORK.without([("s1", "s2")]))


@pytest.fixture
def presence():
    """Every host joined at second 10."""
    presence = Presence(NETWORK)
    for host in "c1", "o1", "o2", "o3":
        presence.join(host, now=10.0)
    return presence


def to(host, *numbers):
    return [Send(host, Receipt(number)) for number in numbers]


def rejoin(presence, host, received, started_at=9.0):
    return list(presence.rejoin(host, Rejoin(0, received, started_at)))


def test_everyone_has_joined_only_with_the_last_host_however_often_others_join():
    presence = Presence(NETWORK)
    for host in "o1", "o1", "c1", "o2", "o2":
        presence.join(host, now=1.0)
    assert (presence.has_joined("o2"), presence.has_joined("o3")) == (True, False)
    assert not presence.everyone_joined
    presence.join("o3", now=2.0)
    assert presence.everyone_joined
    assert presence.absent == {}


def test_a_late_owner_is_absent_for_the_first_reason_until_its_next_message(presence):
    presence.mark_absent(["o1", "o2"], "late")
    presence.mark_absent(["o2", "o3"], "later")
    assert presence.absent == {"o1": "late", "o2": "late", "o3": "later"}
    assert presence.record_sent(Send("o1", Receipt(1))), "its connection is still there"
    presence.record_received("o2")
    assert presence.absent == {"o1": "late", "o3": "later"}


def test_a_consumer_is_never_absent_but_its_messages_wait(presence):
    presence.mark_absent(["c1"], "late")
    presence.lose(Lost("c1", "broken"))
    assert presence.absent == {}
    assert presence.disconnected() == ["c1"]
    assert not presence.record_sent(Send("c1", Receipt(1)))


def test_losing_a_host_that_never_joined_changes_nothing(presence):
    presence.lose(Lost("10.9.9.9", "broken"))
    assert (presence.absent, presence.disconnected()) == ({}, [])


def test_an_owner_that_rejoins_gets_just_what_it_missed(presence):
    presence.record_received("o1")  # its second message, after the one by which it joined
    assert [presence.record_sent(send) for send in to("o1", 1, 2)] == [True, True]
    presence.lose(Lost("o1", "broken"))
    assert presence.absent == {"o1": "broken"}
    assert not presence.record_sent(Send("o1", Receipt(3)))
    assert rejoin(presence, "o1", received=1) == [
        Send("o1", Rejoin(0, received=2)),
        *to("o1", 2, 3),
    ]
    assert (presence.absent, presence.disconnected()) == ({}, [])
    assert presence.record_sent(Send("o1", Receipt(4)))
    assert rejoin(presence, "o1", received=4) == [Send("o1", Rejoin(0, received=2))]


@pytest.mark.parametrize("received", [0, 1000], ids=["too long ago", "more than was sent"])
def test_after_a_count_that_cannot_be_served_counting_goes_on_from_it(presence, received):
    for send in to("o1", *range(40)):  # the last 32 are kept
        presence.record_sent(send)
    assert rejoin(presence, "o1", received) == [Send("o1", Rejoin(0, received=1))]
    presence.record_sent(Send("o1", Receipt(99)))
    assert rejoin(presence, "o1", received)[1:] == to("o1", 99)


def test_a_restarted_owner_is_asked_to_join_again_and_gets_nothing_of_the_old_session(presence):
    presence.record_sent(Send("o1", Receipt(1)))
    assert rejoin(presence, "o1", received=0, started_at=11.0) == [
        Send("o1", Rejoin(0, received=0))
    ]
    assert presence.absent == {"o1": "it restarted"}
    assert not presence.record_sent(Send("o1", Receipt(2)))
    presence.join("o1", now=12.0)
    assert presence.absent == {}
    assert rejoin(presence, "o1", received=0, started_at=11.0) == [
        Send("o1", Rejoin(0, received=1))
    ]


def test_a_host_whose_first_message_was_lost_is_asked_for_it():
    presence = Presence(NETWORK)
    assert rejoin(presence, "o1", received=0) == [Send("o1", Rejoin(0, received=0))]
    assert not presence.has_joined("o1")


def test_after_the_controller_restarts_nobody_is_absent_yet(presence):
    presence.disconnect_all()
    assert presence.absent == {}
    assert not presence.record_sent(Send("o2", Receipt(1)))
    assert rejoin(presence, "o2", received=0)[1:] == to("o2", 1)
    assert presence.disconnected() == ["c1", "o1", "o3"]


def test_an_owner_is_cut_off_until_a_path_is_back_whatever_it_sends(presence):
    presence.mark_absent(["o2"], "late")
    presence.check_paths(SPLIT)
    presence.record_received("o3")  # which was on its way
    assert presence.absent == {"o2": "it is cut off", "o3": "it is cut off"}
    presence.check_paths(ShortestPaths(NETWORK))
    assert presence.absent == {"o2": "late"}
