import numpy as np
import pytest
from safetensors.numpy import load_file

from tests.harness import ROOT

SPIRALS = f"data={{dataset: '{ROOT}/examples/spirals.py:Spirals', samples: 100, validation: 100}}"
BY_BID = "market={mechanism: {use: cheapest, payment: bid}, reject_below_sigma: null}"
# An owner's two epochs take 0.1, 0.25 and 0.65 s, and the links far less.
CYCLES = "market.costs.cycles_per_bit=39062.5"
THREE = "population={a: {speed: 10}, b: {speed: 4}, c: {speed: 1.538}}"
TINY = "from torch import nn\nclass Tiny(nn.Linear):\n def __init__(self): super().__init__(2, 3)"
FEDBUFF = "training.schedule={use: fedbuff, buffer: 2, concurrency: 3}"


@pytest.fixture
def run(flowbid):
    flowbid.write("linear.py", TINY)

    def run(*changes, simulate=True, **options):
        backend = ["--simulate"] if simulate else []
        common = SPIRALS, BY_BID, CYCLES, "training.model=linear.py:Tiny"
        return flowbid.run(*backend, *common, *changes, **options)

    return run


def outcomes(run):
    """Return each round's delivered owners with their staleness, and its late owners."""
    return [
        (
            {o["bid"]["owner"]: o["staleness"] for o in judged["outcomes"] if o["delivered"]},
            {o["bid"]["owner"] for o in judged["outcomes"] if o["late"]},
        )
        for judged in run.events("ModelsJudged")
    ]


@pytest.mark.parametrize("simulate", [True, pytest.param(False, marks=pytest.mark.mininet)])
def test_first_k_takes_the_fastest_and_pays_the_late_their_share(run, simulate):
    schedule = "training.schedule={use: first-k, k: 2}"
    slow = "population={a: {speed: 10}, b: {speed: 4}, c: {speed: 0.1}}"
    done = run(slow, schedule, "training.rounds=2", "market.late_pay=0.25", simulate=simulate).ok()
    assert outcomes(done) == [({"o1": 0, "o2": 0}, {"o3"})] * 2
    for bid in done.rows("auctions"):
        share = 0.25 if bid["owner"] == "o3" else 1
        assert float(bid["payment"]) == pytest.approx(share * float(bid["price"]))
    assert [(row["late"], row["dropped"]) for row in done.rows("rounds")] == [("1", "0")] * 2
    wasted = done.summary["wasted"]
    assert (wasted["jobs"], wasted["compute_seconds"]) == (2, pytest.approx(20))
    assert not done.rows("incidents")
    assert not done.events("Refused")


def test_under_fedbuff_a_slow_owner_works_on_and_its_update_is_stale(run):
    done = run(THREE, FEDBUFF, "training.rounds=3", "market.pay_by_weight=true").ok()
    assert outcomes(done) == [
        ({"o1": 0, "o2": 0}, set()),
        ({"o1": 0, "o2": 0}, set()),
        ({"o1": 0, "o3": 2}, {"o2"}),
    ]
    price = done.events("AuctionCleared")[0]["bids"][2]["price"]
    assert done.events("PaymentsBooked")[2]["payments"]["o3"] == pytest.approx(price / 3**0.5)
    (slow,) = (bid for bid in done.rows("auctions") if bid["owner"] == "o3")
    assert (slow["round"], slow["settled_in"], slow["staleness"]) == ("1", "3", "2")
    assert float(slow["payment"]) == pytest.approx(price / 3**0.5)
    assert "fedbuff schedule" in (done.folder / "report.html").read_text()
    assert [len(event["bids"]) for event in done.events("AuctionCleared")] == [3, 2, 2]
    assert 0.65 < float(done.rows("rounds")[-1]["clock_seconds"]) < 0.75


def test_a_winner_begins_and_gets_its_rules_only_when_a_slot_is_free(run):
    schedule = "training.schedule={use: fedbuff, buffer: 3, concurrency: 1}"
    done = run(THREE, schedule, "training.rounds=1").ok()
    changes = [e for e in done.events("OverlayInstalled") if e["cause"] == "slot"]
    winners = done.events("AuctionCleared")[0]["winners"]
    assert [list(change["routes"]) for change in changes] == [*([w] for w in winners), []]
    assert changes[-1]["flow_entries"] == 0
    assert 1.0 < float(done.rows("rounds")[0]["clock_seconds"]) < 1.2


def test_fedbuff_with_a_buffer_as_large_as_its_concurrency_agrees_with_sync(run):
    equal = "population={all: {count: 8, speed: 2}}", "market.required_samples=400"
    common = *equal, "market.mechanism.use=random", "market.reject_below_sigma=1"
    sync = run(*common).ok()
    buffered = run(*common, "training.schedule={use: fedbuff, buffer: 4, concurrency: 4}").ok()
    assert outcomes(buffered) == outcomes(sync)
    assert buffered.consumer["spent"] == sync.consumer["spent"]
    ours, theirs = (load_file(each.folder / "c1.safetensors") for each in (buffered, sync))
    for name, weights in ours.items():  # each update is rounded on a scale of its own
        np.testing.assert_allclose(weights, theirs[name], atol=1e-6)


def test_a_resumed_run_pays_those_that_were_at_work_as_late(run, flowbid):
    stopped = run(
        THREE, FEDBUFF, "training.rounds=3", "--cli", typed="step\nflows\nauction\nexit\n"
    ).ok()
    assert "won, at work" in stopped.out
    assert "from c1 to o3" in stopped.out
    assert "from c1 to o1" not in stopped.out
    resumed = flowbid("run", "--resume", stopped.folder, out=stopped.folder).ok()
    assert outcomes(resumed)[1] == ({"o1": 0, "o2": 0}, {"o3"})
    assert resumed.summary["status"] == "completed"
    clock = [float(row["clock_seconds"]) for row in resumed.rows("rounds")]
    assert clock == sorted(clock)


def test_verification_judges_a_stale_update_by_the_model_that_it_began_from(run):
    done = run(THREE, FEDBUFF, "training.rounds=3", "market.verify=true").ok()
    (stale,) = (o for o in done.events("ModelsJudged")[2]["outcomes"] if o["staleness"] == 2)
    assert (stale["accepted"], stale["caught"]) == (True, None)


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ("network.overlay=tree", "network.overlay: tree serves all winners together"),
        ("network.overlay=multicast", "under fedbuff none waits for another; use star"),
        ("market={kind: forward}", "a forward market cannot follow fedbuff"),
        ("market.budget=100", "market.budget_per: under fedbuff"),
        ("market={target_quality: 0.9, give_up_after: 2}", "market.give_up_after"),
        ("training.schedule.buffer=0", "training.schedule.buffer"),
    ],
)
def test_what_cannot_follow_a_schedule_is_refused_by_name(run, change, cause):
    refused = run(THREE, FEDBUFF, change)
    assert cause in refused.error(2)
    assert not refused.folder.exists()


def test_a_plan_cannot_choose_the_samples_of_a_schedule_with_slots(flowbid):
    refused = flowbid("plan", "small", "--target", "0.7", "--set", FEDBUFF)
    assert "training.schedule: a plan chooses market.required_samples" in refused.error(2)
