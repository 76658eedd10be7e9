"""A plug-in's variable counts as changed if it is written to, and not if it is read."""

import sys

import pytest

from flowbid_core import importing
from flowbid_core.errors import RunError
from flowbid_core.state.sharing import SharedState

PLUGIN = """
import enum, functools, logging, pathlib
import networkx as nx, numpy as np, pandas as pd, scipy.stats, torch

class Flags(enum.Flag):
    A, B = 1, 2

class Config:
    @functools.cached_property
    def rate(self): return 2

LOG, HERE, CONFIG = logging.getLogger("x"), pathlib.Path("a") / "b", Config()
TABLE = pd.DataFrame({"a": [1.0, 2.0], "b": ["x", "y"]}, index=["o1", "o2"])
COLUMN, LAW, GRAPH = TABLE.a.copy(), scipy.stats.norm(0, 1), nx.path_graph(3)
NET, ARRAY, PRICES = torch.nn.Linear(2, 1), np.ones(3), (n for n in range(9))

def read():
    LOG.debug("a"), str(HERE), CONFIG.rate, Flags.A | Flags.B, LAW.rvs(), NET(torch.ones(2))
    TABLE.loc["o1", "a"], TABLE.groupby("b").sum(), COLUMN["o1"], nx.shortest_path(GRAPH, 0, 2)
"""


@pytest.mark.parametrize(
    ("change", "named"),
    [
        ("TABLE.loc['o1', 'a'] = 5", "TABLE"),
        ("COLUMN['o2'] = 5", "COLUMN"),
        ("GRAPH.add_edge(0, 2)", "GRAPH"),
        ("NET.bias.data += 1", "NET"),
        ("ARRAY[1] = 5", "ARRAY"),
        ("next(PRICES)", "PRICES"),
        ("CONFIG.level = 1", "CONFIG"),
    ],
)
def test_reading_changes_nothing_and_writing_is_named(tmp_path, request, change, named):
    (file := tmp_path / "plugin.py").write_text(PLUGIN)
    module = importing.import_file(file)
    request.addfinalizer(lambda: sys.modules.pop(module.__name__))  # or later runs would save it
    shared, alone = SharedState([[file], [file]]), SharedState([[file], []])
    for _ in range(2):
        module.read()
        shared.check()
    exec(change, vars(module))
    alone.check()
    with pytest.raises(RunError, match=f"^{named} in "):
        shared.check()
