import functools
import json
import linecache
import os
import signal
import subprocess
import sys
import traceback
import types
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pandas as pd
import psutil
import pytest

import flowbid
from bidding import AdaptiveMargin, ScoreAuction
from flowbid.api.values import Values
from flowbid_core import importing, state
from flowbid_core.plugins import IN_FILE, Slot
from flowbid_core.state.outside import plugin_modules
from tests.flowbid.mininet_backend.test_deaths import assert_gone
from tests.harness import ROOT, SMALL_FORWARD

TINY = {"data.samples": 60, "market.required_samples": 180, "training.rounds": np.int64(2)}
CELLS = [
    """
import math as maths, xml.dom.minidom
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path
import numpy as np
RATES, HOME, table = {"base": 2.0}, Path("/here"), np.ones(3)
raise_if_run_again = print("cell ran")
""",
    "class Mine:\n    def rate(self): return 'the first draft'",
    """
@cache
def doubled(table: Sequence):
    return maths.floor(table[0] * RATES["base"])
@dataclass
class Base:
    extra: int = 1
""",
    """
class Mine(Base):
    floor = 0
    def rate(self):
        return doubled((4,)) + self.extra + Child.floor, HOME.name, xml.dom.minidom.__name__
class Child(Mine): pass
Mine.floor = 100
class Greedy:
    def rate(self): return table.sum() + self.bonus + self._hidden
Greedy.bonus, Greedy._hidden = np.linspace(0, 1, 3)[1], np.float32(10)
numbers = (n for n in range(3))
class Lazy:
    def rate(self): return next(numbers)
""",
    """
import abc, enum, msgspec, pydantic, typing
class Mood(enum.Enum):
    CALM = 1
class Pair(typing.NamedTuple):
    left: int
class Limits(pydantic.BaseModel):
    most: int = 3
@dataclass(frozen=True, slots=True)
class Point:
    x: float
class Counting(abc.ABC):
    def __init__(self): self.calls = 0
    @property
    def twice(self): return 2 * self.calls
CALLS = 0
class Typed(Counting):
    def __init__(self, home: "Path" = HOME, times: int = 1):
        super().__init__()
        self.home, self.values = home, [Mood.CALM, Pair(1), Limits(), Point(2.0)]
    def rate(self, call: OnlyForTypeCheckers):
        global CALLS
        CALLS += 1
        self.calls += 1
        return self.seen(), self.twice
    def seen(self): return CALLS
@dataclass
class Unchecked:
    times: int = 1
    other: OnlyForTypeCheckers = None
class Note(msgspec.Struct):
    words: int
class Noting:
    def rate(self): return Note(3).words
""",
]


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    before = set(sys.modules)
    yield
    for module in plugin_modules():  # or later runs in this process would save their variables
        if module.__name__ not in before:
            del sys.modules[module.__name__]


@pytest.fixture
def notebook(monkeypatch):
    """Run the cells as IPython does: in a __main__ with no file, with their text in linecache."""
    main = types.ModuleType("__main__")
    monkeypatch.setitem(sys.modules, "__main__", main)
    for number, cell in enumerate(CELLS):
        name = f"<ipython-input-{number}>"
        monkeypatch.setitem(linecache.cache, name, (0, None, cell.splitlines(True), name))
        exec(compile(cell, name, "exec"), vars(main))
    return main


def as_setting(value):
    values = Values(Path("plugins"))
    plain = values.plain("key", value)
    values.save_classes()
    return plain


def on_a_host(use):
    named = IN_FILE.fullmatch(use)
    return getattr(importing.import_file(Path(named["file"]).absolute()), named["name"])


def test_a_notebooks_class_is_copied_with_what_it_uses_and_no_more(notebook, capsys):
    capsys.readouterr()
    assert on_a_host(as_setting(notebook.Mine))().rate() == notebook.Mine().rate()
    assert notebook.Mine().rate()[0] == 109
    assert capsys.readouterr().out == ""
    with pytest.raises(flowbid.InputError, match="key: Lazy uses numbers, which cannot be pickled"):
        as_setting(notebook.Lazy)


def test_arrays_and_attributes_that_were_set_later_are_copied_as_they_are_now(notebook):
    notebook.table[0] = 100
    assert on_a_host(as_setting(notebook.Greedy))().rate() == 102 + 0.5 + 10


def test_a_copied_class_has_checked_parameters_and_a_state_and_leaves_the_original_alone(notebook):
    slot = Slot("key", ("rate",), {})
    spec = {"use": slot.named(as_setting(notebook.Typed)), "home": "there"}
    plugin, fresh = slot.create(spec), slot.create(spec)
    assert (plugin.home, plugin.rate(None)) == (Path("there"), (1, 2))
    state.load(fresh, state.dump(plugin))
    assert (fresh.rate(None), fresh.values) == ((2, 4), plugin.values)
    assert (notebook.CALLS, notebook.Typed.__module__) == (0, "__main__")
    with pytest.raises(flowbid.InputError, match=r"key\.times"):
        slot.create(spec | {"times": "many"})


def test_an_annotation_may_name_what_is_not_there(notebook):
    assert on_a_host(as_setting(notebook.Unchecked))(times=2).times == 2


def test_a_notebooks_struct_is_refused_by_name(notebook):
    with pytest.raises(flowbid.InputError, match=r"uses Note, which cannot .* in a file"):
        as_setting(notebook.Noting)


def test_a_traceback_shows_the_line_of_a_cell(notebook):
    use = as_setting(notebook.Greedy)
    linecache.cache["<ipython-input-3>"] = 0, None, [], ""  # a host has no notebook
    greedy = on_a_host(use)()
    greedy.bonus = None
    with pytest.raises(TypeError) as raised:
        greedy.rate()
    assert "return table.sum() + self.bonus" in "".join(traceback.format_exception(raised.value))


def test_a_copy_from_another_python_is_refused(notebook):
    use = as_setting(notebook.Mine)
    file = Path(IN_FILE.fullmatch(use)["file"])
    file.write_text(file.read_text().replace("python='3.", "python='2."))
    with pytest.raises(flowbid.InputError, match="needs Python 2"):
        on_a_host(use)


def test_a_class_that_has_a_file_is_named_by_it(monkeypatch):
    monkeypatch.syspath_prepend(ROOT / "examples")
    from thrifty import Thrifty

    use = f"{ROOT}/examples/thrifty.py:Thrifty"
    forms = [Thrifty, Thrifty(0.5), functools.partial(Thrifty, 0.5), {"use": Thrifty, "rate": 0.5}]
    assert as_setting(forms) == [use, *[{"use": use, "rate": 0.5}] * 3]
    assert on_a_host(as_setting(AdaptiveMargin)) is AdaptiveMargin
    assert as_setting(ScoreAuction(payment="bid"))["payment"] == "bid"


def test_an_instance_that_its_parameters_would_not_rebuild_is_refused():
    class Doubling:
        def __init__(self, rate):
            self.rate = 2 * rate

    for value in Doubling(1), lambda: 1:
        with pytest.raises(flowbid.InputError, match="give a plug-in as its class"):
            as_setting(value)


@pytest.mark.mininet
def test_both_backends_run_a_class_of_ours_side_by_side_from_threads(capsys):
    margin = 1.5

    class Steady:
        def bid(self, call, position, context):
            context.log(cost=position.cost)
            return position.offer(position.cost * margin)

    def run_on(simulate):
        settings = TINY | {"market.strategy": Steady}
        return flowbid.run("small", settings, simulate=simulate, quiet=simulate, report=False)

    with ThreadPoolExecutor() as pool:
        real, simulated = pool.map(run_on, [False, True])
    assert capsys.readouterr().out.count("Round 2 of 2") == 1
    pd.testing.assert_frame_equal(real.auctions, simulated.auctions)
    assert list(real.owners.bid) == pytest.approx(list(real.owners.cost * margin))
    assert sorted(real.logged.value) == sorted(real.owners.cost)
    assert real.rounds.link_bytes.sum() == real.summary["overlay"]["link_bytes"] > 0
    assert simulated.rounds.link_bytes.dtype == float
    assert real.auctions[real.auctions.accepted].payment.sum() == real.rounds.paid.sum()
    assert "plugins/plugin1.py:Steady" in (real.folder / "scenario.yaml").read_text()
    assert real.model()["1.weight"].shape == (200, 784)


SCRIPT = """
import sys
import numpy as np, pandas as pd, torch
import flowbid, helper
from bidding import Auction

class Markup:
    markup = 0.0

    def __init__(self):
        self.costs = pd.Series(dtype=float)

    def bid(self, call, position, context):
        if call.round == 3 and helper.STOP.exists():
            raise RuntimeError("stopped")
        self.costs[call.round] = position.cost
        context.log(markup=self.markup)
        return position.offer(self.costs.sum() * (1 + self.markup))

CLEARED = []

class Rising(Auction):
    def due(self, bid, quality):
        CLEARED.append(bid.price)
        self.table = pd.DataFrame({"price": CLEARED})
        return bid.price + len(CLEARED)

class Net(torch.nn.Linear):
    def __init__(self, shape, classes):
        super().__init__(784, classes)

    def forward(self, x):
        return super().forward(x.flatten(1))

Markup.markup = np.linspace(0, 1, 3)[1]
settings = {
    "market.strategy": Markup, "market.mechanism": Rising, "training.model": Net,
    "data.samples": 60, "market.required_samples": 180, "training.rounds": 3,
    "events": [{"round": 2, "restart": "controller"}], "network.controller": sys.argv[2],
}
flowbid.run("small", settings, simulate=sys.argv[1] == "simulated", out=sys.argv[1], report=False)
"""


@pytest.mark.mininet
def test_a_scripts_classes_resume_under_ryu_and_their_saved_scenario_repeats_the_run(flowbid):
    from flowbid import load

    def script(*arguments):
        command = sys.executable, flowbid.write("own/script.py", SCRIPT), *arguments
        return subprocess.run(command, capture_output=True, text=True)

    flowbid.write("own/helper.py", "import pathlib; STOP = pathlib.Path(__file__).parent / 'stop'")
    assert script("simulated", "os-ken").stderr == ""
    stop = flowbid.write("own/stop", "")
    assert "RuntimeError: stopped" in script("real", "ryu").stderr
    stop.unlink()
    flowbid("run", "--resume", "real", "--no-report").ok()
    flowbid("run", "simulated/scenario.yaml", "--simulate", "--out", "again", "--no-report").ok()
    simulated = load("simulated")
    assert set(simulated.logged.value) == {0.5}
    assert (simulated.auctions.payment - simulated.auctions.price).max() > 3  # from CLEARED
    for other in load("real"), load("again"):
        pd.testing.assert_frame_equal(other.auctions, simulated.auctions)


def test_a_folder_opens_as_its_csv_files_read_and_labels_stay_as_they_were(flowbid):
    from flowbid import InputError, load

    bidders = "market.bidders=[{use: const, label: '=1+1'}, {use: rand, label: '007'}]"
    folder = flowbid.run("--simulate", *SMALL_FORWARD, bidders).ok().folder
    run = load(folder)
    assert list(run.table("consumers").bidder) == ["=1+1", "007"]
    pd.testing.assert_frame_equal(run.rounds, pd.read_csv(folder / "rounds.csv"), check_dtype=False)
    with pytest.raises(InputError, match="did you mean consumers"):
        run.table("consumer")
    with pytest.raises(InputError, match="cannot read"):
        load(folder.parent)


def test_bad_input_is_raised_and_leaves_nothing():
    with pytest.raises(flowbid.InputError, match="ScoreAuction has no method bid"):
        flowbid.run({"market": {"strategy": ScoreAuction}}, simulate=True, out="out")
    assert os.listdir() == []


def test_a_crash_is_raised_with_its_traceback():
    class Broken:
        def bid(self, call, position, context):
            return position.offer(position.cost / (2 - call.round))

    with pytest.raises(flowbid.RunError, match="o1 crashed: ZeroDivisionError") as raised:
        flowbid.run("small", TINY | {"market.strategy": Broken}, simulate=True, out="out")
    assert "position.cost / (2 - call.round)" in raised.value.__notes__[0]
    assert len(flowbid.load("out").rounds) == 1


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGKILL])
def test_a_run_stops_and_saves_when_its_caller_does(number):
    script = (
        "import flowbid; flowbid.run('small', {'training.rounds': 9999}, simulate=True, out='o')"
    )
    with subprocess.Popen(
        [sys.executable, "-c", script], stdout=-1, stderr=-1, text=True
    ) as caller:
        next(line for line in caller.stdout if "Round 2" in line)
        (child,) = psutil.Process(caller.pid).children()
        caller.send_signal(number)
        caller.communicate()
    assert_gone([child])
    assert json.loads(Path("o/summary.json").read_text())["status"] == "stopped"
