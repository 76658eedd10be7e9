"""Reports of real runs, in a real browser. One file, so that its runs and browser are shared."""

import csv
import json
import os
import shutil
import subprocess
import sys
from itertools import pairwise
from xml.etree import ElementTree

import pytest

from flowbid.report import export, of_run, plots, subject
from flowbid.report.subject import Subject
from flowbid.storage import folder
from tests import browser as chromium
from tests.harness import Flowbid

LABELS = "</script>", "=1+1", "Zürich", "<!-- it's \\ $vega"
NETWORK = f"network.topology={json.dumps({'links': list(pairwise(LABELS))})}"
TINY = "data={owners: 6, samples: 40, validation: 100}", "training={rounds: 3, epochs: 1}"
REVERSE = *TINY, NETWORK, "market={required_samples: 120, budget: 500}"
BIDDERS = [{"use": "lin", "label": label} for label in LABELS[:3]]
FORWARD = (
    *TINY,
    "training.rounds=1",
    "market={kind: forward, warmup_sessions: 1, sessions: 2, budget: 60}",
    f"market.bidders={json.dumps([*BIDDERS[:2], BIDDERS[2] | {'budget': 25}])}",
)


@pytest.fixture(scope="module")
def shared(tmp_path_factory):
    return Flowbid(tmp_path_factory.mktemp("reports"))


@pytest.fixture(scope="module")
def reverse(shared):
    return shared.run("--simulate", *REVERSE, out="reverse").ok()


@pytest.fixture(scope="module")
def forward(shared):
    return shared.run("--simulate", *FORWARD, out="forward").ok()


@pytest.fixture(scope="module")
def running(tmp_path_factory):
    if not chromium.PROGRAM:
        (pytest.fail if os.environ.get("CI") else pytest.skip)("needs Chromium")
    browser = chromium.Browser(tmp_path_factory.mktemp("profile"))
    yield browser
    browser.close()


@pytest.fixture
def browser(running):
    yield running
    assert running.complaints == []
    assert all(url.startswith(("file:", "data:", "blob:")) for url in running.requests)


def drawn(browser, chart, name):
    """Return the rows that a chart now draws from."""
    return browser.evaluate(f"figures.get({chart!r}).view.data({name!r})")


def cells(browser, table):
    text = browser.evaluate(f"document.querySelector('#figure-{table} tbody').innerText")
    return [row.split("\t") for row in text.splitlines()]


def sheet(file):
    with file.open(encoding="utf-8-sig", newline="") as text:
        return list(csv.DictReader(text))


def test_a_metrics_name_stays_text(shared, browser):
    name = 'a.b\\"</script>=$&'
    shared.write(
        "named.py",
        "from fl_nodes.tasks.classification import Classification\n"
        "from flowbid_core.events import Metric\n"
        "class Named(Classification):\n"
        f"    metric = Metric({name!r}, better='lower')\n"
        "    def metrics(self, outputs, labels):\n"
        f"        return super().metrics(outputs, labels) | {{{name!r}: -1234.5}}\n",
    )
    run = shared.run("--simulate", *REVERSE, "training.task=named.py:Named").ok()
    browser.open(run.folder / "report.html")
    assert browser.texts("#facts p")[1] == f"-1,234{name}measured"
    assert name in browser.texts("#figure-test-a-b-script text")
    assert {row["y"] for row in drawn(browser, "test-a-b-script", "rows")} == {-1234.5}
    assert len(drawn(browser, "quality", "rows")) == 3


def test_a_page_needs_no_other_file_and_shows_each_round(reverse, browser, tmp_path):
    browser.open(page := shutil.copy(reverse.folder / "report.html", tmp_path / "alone.html"))
    assert browser.requests == [page.as_uri()]
    assert browser.texts("#status, #round") == ["completed", "Round 3"]
    assert f"{reverse.consumer['accuracy']:.1%}" in browser.texts("#facts b")
    assert set(LABELS) <= set(browser.texts("#figure-map text"))
    assert browser.evaluate("[...figures.values()].every(f => f.body.querySelector('svg, table'))")

    for number in 1, 2:
        browser.slide(number - 1)
        bids = [row for row in reverse.rows("auctions") if row["round"] == str(number)]
        winners = {row["owner"] for row in bids if row["won"] == "True"}
        assert {row["node"] for row in drawn(browser, "map", "winners")} == winners
        shown = {row["owner"]: (row["bid"], row["paid"]) for row in drawn(browser, "bids", "rows")}
        assert shown == {b["owner"]: (float(b["price"]), float(b["payment"])) for b in bids}
        mark = browser.evaluate("document.querySelector('#figure-energy .layer_0_marks').innerHTML")
        at = browser.evaluate(f"figures.get('energy').view.scale('x')({number})")
        assert f"translate({at}," in mark
        link_bytes = int(reverse.rows("rounds")[number - 1]["predicted_link_bytes"])
        assert sum(row["bytes"] for row in drawn(browser, "map", "loads")) == link_bytes

    assert {row["series"] for row in drawn(browser, "link-bytes", "rows")} == {"predicted"}
    budget = [row["y"] for row in drawn(browser, "spending", "rows") if row["series"] == "budget"]
    assert budget == [500, 1000, 1500]
    megabytes = reverse.summary["overlay"]["predicted_link_bytes"] / 1e6
    assert cells(browser, "cost")[0][:3] == [
        "Model traffic (MB)",
        "\N{EN DASH}",
        f"{megabytes:.2f}",
    ]


def test_a_forward_markets_page(forward, browser):
    browser.open(forward.folder / "report.html")
    shown = {row[0]: row for row in cells(browser, "consumers")}
    for (name, own), budget in zip(forward.consumers.items(), ("120", "120", "50"), strict=True):
        row = shown[f"{name} {own['bidder']}"]
        assert row[2:5] == [budget, f"{own['spent']:.0f}", f"{own['revenue']:,.1f}"]
    assert "c1 </script>" in browser.texts("#figure-revenue text")

    browser.slide(1)
    sales = [
        row for row in forward.rows("auctions") if (row["session"], row["won"]) == ("2", "True")
    ]
    prices = {row["owner"]: row["price"] for row in drawn(browser, "sales", "rows")}
    assert prices == {row["owner"]: int(row["price"]) for row in sales}

    browser.evaluate("""{
        const choice = document.querySelector('select');
        choice.value = 'c2';
        choice.dispatchEvent(new Event('change'));
        figures.get('map').view.runAsync().then(() => {});
    }""")
    dots = browser.evaluate(
        "document.querySelectorAll('#figure-map [aria-label*=\"; At: \"]').length"
    )
    assert dots == sum(row["consumer"] == "c2" for row in sales) > 0


def test_faults_are_on_the_timeline_and_on_the_map(flowbid, browser):
    ring = [*pairwise(LABELS), (LABELS[-1], LABELS[0])]
    events = [
        {"round": 1, "link_down": LABELS[1:3]},
        {"round": 2, "crash_winners": 1},
        {"round": 3, "link_up": LABELS[1:3]},
    ]
    changes = f"network.topology={json.dumps({'links': ring})}", f"events={json.dumps(events)}"
    run = flowbid.run("--simulate", *REVERSE, *changes).ok()
    browser.open(run.folder / "report.html")

    incidents = run.rows("incidents")
    marks = [(round(mark["at"]), mark["kind"]) for mark in drawn(browser, "faults", "rows")]
    assert marks == [(int(row["round"]), row["kind"].replace("_", " ")) for row in incidents]
    assert cells(browser, "incidents")[0][-1] == "link s2 (=1+1) \N{EN DASH} s3 (Zürich) is down"

    (victim,) = (row["subject"] for row in incidents if row["kind"] == "crash")
    for stop, (links_down, gone) in enumerate([(1, []), (1, [victim]), (0, [victim])]):
        browser.slide(stop)
        assert len(drawn(browser, "map", "failed")) == links_down
        assert [row["node"] for row in drawn(browser, "map", "gone")] == gone
        dropped = [
            row["owner"] for row in drawn(browser, "bids", "rows") if row["fate"] == "dropped"
        ]
        assert dropped == [victim] * (stop == 1)
        order = browser.evaluate("figures.get('busiest-links').view.scale('y').domain()")
        loads = {row["link"]: row["bytes"] for row in drawn(browser, "busiest-links", "rows")}
        assert [loads[link] for link in order] == sorted(loads.values(), reverse=True)


def test_a_watched_page_follows_the_run_and_keeps_the_readers_place(flowbid, browser):
    run = flowbid.start("--simulate", "--cli", "--watch", *REVERSE, "training.rounds=4")
    run.read_until((run.folder / "report.html").as_uri())
    browser.open(run.folder / "report.html")
    assert browser.texts("#status, #facts b") == ["running", "0 of 4"]

    run.type("step 2")
    browser.wait_for("report.rounds.length == 2")
    assert browser.texts("#round") == ["Round 2"]

    browser.slide(0)
    browser.evaluate("scrollTo(0, 900)")
    run.finish("continue\nexit\n").ok()
    browser.wait_for("report.status == 'completed'")
    assert (browser.texts("#round"), browser.evaluate("scrollY")) == (["Round 1"], 900)
    assert [row["x"] for row in drawn(browser, "energy", "rows")] == [1, 2, 3, 4]


def test_runs_and_sweeps_are_set_side_by_side(shared, reverse, forward, browser):
    settings = [f"--set={setting}" for setting in (*TINY, "market.required_samples=120")]
    vary = "--vary=training.rounds=[1, 2]"
    shared("sweep", "small", "--simulate", *settings, vary, "--seeds=1-2", "--out=sweep").ok()
    labels = [f"--label={label}" for label in LABELS[:3]]
    said = shared("compare", "reverse", "forward", "sweep", *labels).ok()
    browser.open(shared.folder / "compare.html")

    names = ["</script>", "=1+1", "Zürich training.rounds=1", "Zürich training.rounds=2"]
    assert [row[0] for row in cells(browser, "totals")] == names
    assert all(name in said.out for name in names)
    means = [r for r in sheet(shared.folder / "sweep/summary.csv") if r["metric"] == "accuracy"]
    shown = drawn(browser, "accuracy", "rows")
    assert shown[0]["mean"] == reverse.consumer["accuracy"]
    for row, own in zip(shown[2:], means, strict=True):
        assert [row[key] for key in ("mean", "low")] == [float(own[key]) for key in ("mean", "low")]
    rois = [own["roi"] for own in forward.consumers.values() if own["roi"] is not None]
    assert [row["mean"] for row in drawn(browser, "roi", "rows")] == rois
    assert ["training.rounds", "3", "1", "1", "2"] in cells(browser, "settings")


def test_figures_and_tables_are_exported(shared, forward):
    shared("report", "forward", "--export", "paper", "--round", "2").ok()
    out = shared.folder / "paper"
    for name in "map", "accuracy", "roi", "link-bytes":
        assert (out / f"{name}.pdf").read_bytes().startswith(b"%PDF")
    texts = [text.text for text in ElementTree.parse(out / "revenue.svg").findall(".//{*}text")]
    assert {"c1 </script>", "c2 =1+1", "c3 Zürich"} <= set(texts)
    revenues = {row["Consumer"][:2]: float(row["Revenue"]) for row in sheet(out / "consumers.csv")}
    assert revenues == {name: own["revenue"] for name, own in forward.consumers.items()}
    assert r"c1 \textless{}/script\textgreater{} & " in (out / "consumers.tex").read_text()
    sales = [r for r in forward.rows("auctions") if (r["session"], r["won"]) == ("2", "True")]
    assert [row["owner"] for row in sheet(out / "sales.csv")] == [row["owner"] for row in sales]


def test_a_market_in_which_nothing_sells_has_no_blank_chart(flowbid, browser):
    run = flowbid.run("--simulate", *FORWARD, "market.bidders=[lin]", "market.budget=0").ok()
    browser.open(run.folder / "report.html")
    assert "Auctions and payments" not in browser.texts("h2")
    assert cells(browser, "consumers")[0][:4] == ["c1 lin", "0", "0", "0"]


def test_labels_that_xml_or_vega_would_refuse_are_still_drawn():
    chart = plots.bars("b", "", "", plots.Measure("x"), {"bell\a": 1, "constructor": 2})
    spec = chart.spec | {"datasets": {"rows": chart.data["rows"].records()}}
    assert ">bell\N{REPLACEMENT CHARACTER}<" in export.picture(spec, ".svg").decode()


def test_a_page_imports_nothing_slow(reverse, tmp_path):
    path = shutil.copytree(reverse.folder, tmp_path / "run")
    code = f"""
import sys, pathlib
from flowbid.storage import folder
from flowbid.report import files
path = pathlib.Path({str(path)!r})
files.save(path, folder.read(path))
print(*{{"networkx", "scipy", "torch", "pandas", "vl_convert"}} & sys.modules.keys())
"""
    assert subprocess.check_output([sys.executable, "-P", "-c", code], text=True) == "\n"


def test_a_record_alone_gives_a_page(shared, reverse, tmp_path):
    shutil.copy(reverse.folder / "events.jsonl", tmp_path)
    shared("report", tmp_path).ok()
    assert "There is no map" in (tmp_path / "report.html").read_text()


def test_a_heavy_run_keeps_its_last_round_and_says_what_it_left_out(reverse, monkeypatch):
    monkeypatch.setattr(subject, "_MOST_ROWS", 1)
    document = of_run.document(Subject.of(reverse.folder, folder.read(reverse.folder)))
    assert [number for number, _ in document.rounds] == [1, 3]
    assert "stops at 2 of the rounds" in document.notes[-1]


@pytest.mark.parametrize(
    ("arguments", "said"),
    [
        ("run small --simulate --watch --no-report", "which --no-report skips"),
        ("report reverse --round 1", "needs --export"),
        ("report reverse --export new --round 4", "has 3 finished rounds"),
        ("report reverse --export reverse", "holds files, but no export"),
        ("compare reverse nowhere", "nowhere is not the folder of a run"),
        ("compare reverse reverse", "is given twice"),
        ("compare reverse reverse --label one", "one for each of the 2 folders"),
        ("compare reverse --out mine.html", "is not flowbid's"),
        ("compare reverse --out reverse/rounds.csv", "should end in .html"),
    ],
)
def test_what_would_be_wrong_or_lose_a_file_is_refused(shared, reverse, arguments, said):
    shared.write("mine.html", "<p>mine")
    before = {file: file.stat().st_mtime_ns for file in shared.folder.rglob("*")}
    assert said in shared(*arguments.split()).error(2)
    assert {file: file.stat().st_mtime_ns for file in shared.folder.rglob("*")} == before
