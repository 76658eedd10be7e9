"""State in a plug-in's module, as seen by a second import of it."""

import sys

import pytest

from flowbid_core import importing, state
from flowbid_core.errors import InputError
from flowbid_core.state import variables

PLUGIN = """
import numpy as np

REBUILT = ("CACHE",)
CACHE, SEEN, CALLS, UNSET = {}, [], 0, object()
DATA, TABLE = np.zeros(10**6), np.zeros(2)

class Plugin:
    wins = 0

    def __init__(self):
        self.seen, self.data, self.last = SEEN, DATA, None

    def act(self):
        global CALLS
        CALLS += 1
        Plugin.wins += 2
        CACHE[CALLS] = (n for n in "unsavable")
        self.seen.append(CALLS**2)
        was_unset, self.last = self.last is UNSET, UNSET
        return CALLS, Plugin.wins, list(SEEN), was_unset
"""


@pytest.fixture
def start(tmp_path, monkeypatch):
    """Return what imports the file anew, as another process would."""
    (file := tmp_path / "plugin.py").write_text(PLUGIN)
    name = importing.import_file(file).__name__
    monkeypatch.setattr("flowbid_core.state.outside.PLUGIN_PREFIX", name)
    monkeypatch.setattr(variables, "names_by_id", {})
    monkeypatch.setattr(variables, "referred_to", set())

    def start():
        del sys.modules[name]
        module = importing.import_file(file)
        return module, module.Plugin(), state.Outside()

    yield start
    del sys.modules[name]


def test_globals_and_class_attributes_go_on(start):
    _, plugin, outside = start()
    plugin.act()
    own, shared = state.dump(plugin), outside.dump()
    expected = plugin.act()
    _, plugin, outside = start()
    state.load(plugin, own)
    outside.load(shared)
    assert plugin.act() == expected
    assert len(own + shared) < 20_000


def test_a_global_that_cannot_be_saved_is_named(start):
    module, _, outside = start()
    module.NUMBERS = (n for n in range(3))
    saved = outside.dump()
    with pytest.raises(InputError, match=r"^NUMBERS is a generator"):
        start()[-1].load(saved)


def test_an_attribute_is_never_parted_from_its_global(start):
    module, plugin, outside = start()
    plugin.table = module.TABLE
    plugin.table += 1
    own, shared = state.dump(plugin), outside.dump()
    _, plugin, outside = start()
    state.load(plugin, own)
    with pytest.raises(InputError, match="TABLE is both a global and a plug-in's attribute"):
        outside.load(shared)


def test_a_large_global_that_changes_is_saved(start):
    module, _, outside = start()
    module.DATA[7] = 1
    saved = outside.dump()
    module, _, outside = start()
    outside.load(saved)
    assert module.DATA.sum() == 1


def test_an_iterator_that_was_there_from_the_start_is_named(start):
    module, _, _ = start()
    module.NUMBERS = (n for n in range(3))
    saved = state.Outside().dump()
    with pytest.raises(InputError, match=r"^NUMBERS is a generator"):
        start()[-1].load(saved)


def test_a_changed_data_frame_and_a_lambda_that_reads_a_global_go_on(start):
    module, plugin, outside = start()
    exec("import pandas as pd; FRAME = pd.DataFrame({'a': [1, 2]})", vars(module))
    plugin.calls = eval("lambda: CALLS", vars(module))
    own, shared = state.dump(plugin), outside.dump()
    module, plugin, outside = start()
    state.load(plugin, own)
    outside.load(shared)
    plugin.act()
    assert (plugin.calls(), module.FRAME.a.sum()) == (1, 3)
