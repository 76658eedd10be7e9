import json

import pytest

from bidding.bidders import BIDDER

REQUESTS = "utility,price,estimate,size\n1,6,0.5,3\n0,5,0.25,1\n1,4,0.125,2\n1,9,0.5,3\n"
OWN = """
class BySize:
    def __init__(self, times: int = 1, chatter: str = ""):
        self.times = times
        print(chatter, end="")

    def bid(self, request, context):
        return self.times * request.features["size"]

class Broken:
    def bid(self, request, context):
        return 1 / 0
"""


@pytest.fixture
def replay(flowbid):
    flowbid.write("log.csv", REQUESTS)
    flowbid.write("own.py", OWN)

    def run(*options, history="log.csv"):
        return flowbid("replay", history, "log.csv", "--budget=10", "--episode=4", *options)

    return run


def test_json_holds_each_bidders_sums_and_the_optimum(replay):
    run = replay("--json", "--bidder=const:b0=5", "--bidder=own.py:BySize:times=2,chatter=a,b")
    assert run.err == "a,b" * run.err.count("a,b") != ""
    results = json.loads(run.out)
    sums = {
        name: [won[key] for key in ("wins", "spent", "utility", "estimate")]
        for name, won in results["bidders"].items()
    }
    assert sums == {"const": [2, 9, 1, 0.375], "own.py:BySize": [2, 10, 2, 0.625]}
    assert results["hindsight"] == {"utility": 2, "estimate": 0.625}


def test_every_built_in_runs_by_default_even_on_an_empty_history(replay, flowbid):
    table = replay(history=flowbid.write("empty.csv", "utility,price\n")).ok().out
    assert [row.split()[0] for row in table.splitlines()[3:]] == [*BIDDER.builtins, "hindsight"]


def test_one_bidder_can_be_compared_with_itself_under_other_terms(replay):
    run = replay("--json", "--reserve=5", "--bidder=const:b0=4", "--bidder=const:b0=5").ok()
    spent = {name: won["spent"] for name, won in json.loads(run.out)["bidders"].items()}
    assert spent == {"const:b0=4": 0, "const:b0=5": 10}


def test_a_faulty_bidder_is_named_once(replay):
    line = replay("--bidder=own.py:Broken").error(0)
    assert "own.py:Broken raised ZeroDivisionError" in line
    assert "4 faults" in line


@pytest.mark.parametrize(
    ("option", "message"),
    [
        ("--bidder=pace", "did you mean paced?"),
        ("--bidder=lin:b=1", "did you mean b0?"),
        ("--bidder=lin:10", "expected NAME:key=value"),
        ("--episode=0", "--episode should be from 1"),
        ("--value=nan", "--value should be"),
        ("--reserve=10", "--reserve should be from 0 to 9"),
    ],
)
def test_a_bad_option_is_refused(replay, option, message):
    assert message in replay("--bidder=const", option).error(2)


def test_a_malformed_log_is_refused_with_its_row_and_column(replay, flowbid):
    history = flowbid.write("bad.csv", REQUESTS.replace(",5,", ",five,"))
    assert "row 3, column price" in replay("--bidder=const", history=history).error(2)
