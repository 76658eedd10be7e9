import pytest

from bidding.reverse.settings import STRATEGY
from flowbid_core.errors import InputError
from flowbid_core.plugins import Context

SOURCE = """
from __future__ import annotations
from dataclasses import dataclass
from neighbour_of_plugin import FLOOR

@dataclass
class Mine:
    level: float
    floor: int = FLOOR
    ceiling: float = float("inf")
    def bid(self, call, position, context): ...

class Idle: ...
"""


@pytest.fixture
def file(tmp_path):
    (tmp_path / "neighbour_of_plugin.py").write_text("FLOOR = 3")
    (tmp_path / "mine.py").write_text(SOURCE)
    return tmp_path / "mine.py"


def test_parameters_are_converted_and_defaults_written_out(file):
    spec = STRATEGY.resolve({"use": f"{file}:Mine", "level": "0.5"})
    assert spec == {"use": f"{file}:Mine", "level": "0.5", "floor": 3}
    assert STRATEGY.create(spec).level == 0.5


def test_an_annotation_may_name_what_only_a_type_checker_imports(tmp_path):
    source = "class Mine:\n def __init__(self, n: int, like: Tensor = None): self.n = n\n bid = 0"
    (tmp_path / "mine.py").write_text(source)
    assert STRATEGY.create({"use": f"{tmp_path}/mine.py:Mine", "n": "3"}).n == 3


def test_a_file_as_windows_saves_it_and_a_switch_with_no_type(tmp_path):
    source = "class Mine:\r\n def __init__(self, shy=True): self.shy = shy\r\n def bid(self): ..."
    (tmp_path / "MINE.PY").write_bytes(source.encode("utf-8-sig"))
    assert STRATEGY.create({"use": f"{tmp_path}/MINE.PY:Mine", "shy": "no"}).shy is False


@pytest.mark.parametrize(
    ("spec", "said"),
    [
        ({"use": "margn"}, "did you mean margin"),
        ({"stepp": 1}, "market.strategy.stepp: unknown key; did you mean step"),
        ({"step": -1}, "market.strategy.step: should be greater than or equal to 0"),
        ({"use": "{file}:Mine"}, "market.strategy.level: Field required"),
        ({"use": "{file}:Mien"}, "has no class Mien; did you mean Mine"),
        ({"use": "{file}:Idle"}, "Idle has no method bid"),
        ({"use": "mine.py"}, "name its class too"),
        ({"use": "absent.py:Mine"}, "there is no file"),
    ],
)
def test_mistakes_are_named(file, spec, said):
    spec = {key: value.format(file=file) if key == "use" else value for key, value in spec.items()}
    with pytest.raises(InputError, match=said):
        STRATEGY.resolve(spec)


def test_a_broken_file_is_named_with_its_line(tmp_path):
    (tmp_path / "broken.py").write_text("\n1 / 0\n")
    with pytest.raises(InputError, match=r"ZeroDivisionError.*broken\.py:2"):
        STRATEGY.resolve({"use": f"{tmp_path}/broken.py:Mine"})


def test_randomness_depends_on_seed_host_and_round_alone():
    keys = [(0, "o1", 1), (1, "o1", 1), (0, "o2", 1), (0, "o1", 2), (0, "o1", 1)]
    draws = [Context(*key).rng.random() for key in keys]
    assert draws[0] == draws[-1]
    assert len(set(draws)) == 4
