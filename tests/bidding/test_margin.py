import pytest

from bidding import AdaptiveMargin, Position, Result


def test_the_margin_rises_after_a_win_falls_after_a_loss_and_stops_at_cost():
    strategy = AdaptiveMargin(margin=0.2, step=0.15)
    results = [None, *(Result(1, won, won, 0.0) for won in (True, False, False, False, True))]
    bids = [strategy.bid(None, Position("o1", 10, 2.0, 100.0, last), None) for last in results]
    assert [bid.price for bid in bids] == pytest.approx([120, 135, 120, 105, 100, 115])
