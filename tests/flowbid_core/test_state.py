import collections
import dataclasses
import datetime
import enum
import fractions
import functools
import itertools
import logging
import math
import pathlib
import random
import subprocess
import sys
import threading
import types
from typing import NamedTuple

import msgspec
import networkx
import numpy as np
import pandas as pd
import pydantic
import pytest
import scipy.stats
import torch

from flowbid_core import state
from flowbid_core.errors import InputError

DEFAULTS = {"rate": 1}


class Box:
    def __init__(self, **attributes):
        vars(self).update(attributes)

    def explore(self):
        return "explore"

    def exploit(self):
        return "exploit", self


class Mood(enum.Enum):
    CALM = 1


class Rights(enum.Flag):
    READ = 1
    WRITE = 2


class Pair(NamedTuple):
    left: int
    right: object


@dataclasses.dataclass(frozen=True, slots=True)
class Point:
    x: float


class Note(msgspec.Struct, frozen=True):
    words: tuple[str, ...]


class Model(pydantic.BaseModel, frozen=True):
    size: int = 1
    _hidden: int = 2


def resumed(old, fresh=None):
    fresh = Box() if fresh is None else fresh
    state.load(fresh, state.dump(old))
    return fresh


@pytest.mark.parametrize(
    "value",
    [
        [None, True, -0.0, math.inf, "é", b"\0", 2**70, -(2**63), 1j, range(1, 9, 2)],
        {(1, "a"): {2.5}, frozenset({1}): (), None: bytearray(b"a"), Point(1): Note(("a",))},
        collections.deque([1, 2], maxlen=2),
        collections.Counter[str]("hello"),
        collections.OrderedDict(b=1, a=2),
        collections.defaultdict(list, a=[1]),
        [Mood.CALM, Rights.READ | Rights.WRITE, Pair(1, [2]), Model(size=3), Point, int, math.sqrt],
        [fractions.Fraction(1, 3), pathlib.Path("a/b"), types.SimpleNamespace(a=1)],
        types.MappingProxyType({"a": 1}),
        [datetime.date(2027, 1, 2), datetime.timedelta(3), pd.Timestamp("2027-01-02")],
        [np.float32(0.1), np.float64(2), np.bool_(True), np.str_("a"), np.dtype("i2"), np.tanh],
        [torch.float16, torch.device("cpu"), torch.Size([1]), torch.nn.functional.relu],
    ],
    ids=lambda value: type(value).__name__,
)
def test_a_value_comes_back_as_it_was(value):
    back = resumed(Box(value=value)).value
    assert (back, repr(back)) == (value, repr(value))


@pytest.mark.parametrize(
    "array",
    [
        np.arange(6.0).reshape(2, 3).T,
        np.asfortranarray(np.ones((2, 3)).cumsum(1)),
        np.arange(9)[::-2],
        np.array(["a", "bc"]),
        np.array([[None, (1, 2)]], object),
        np.zeros(2, [("a", "f4"), ("b", "i1")]),
        np.zeros((2, 3, 4)).transpose(1, 0, 2).copy("K"),
        np.arange("2027-01", "2027-05", dtype="M8[M]")[1:],
        np.array(1.5),
        np.frombuffer(b"abcd", np.uint8),
    ],
)
def test_an_array_keeps_its_type_and_its_order_in_memory(array):
    back = resumed(Box(array=array)).array
    assert (back.dtype, back.strides, back.tolist()) == (array.dtype, array.strides, array.tolist())


def test_an_empty_array_and_odd_tensors_come_back():
    tensors = torch.zeros(0, 3), torch.eye(2).to_sparse(), torch.ones(2, dtype=torch.bfloat16)
    back = resumed(Box(array=np.zeros((0, 3)), tensors=tensors))
    assert back.array.shape == (0, 3)
    torch.testing.assert_close(back.tensors, tensors)


def test_data_frames_come_back_and_a_write_to_one_leaves_the_other():
    frame = pd.DataFrame({"price": [1.0, 2.0], "owner": ["o1", "o2"]})
    frame["day"] = pd.date_range("2027-01-01", periods=2)
    back = resumed(Box(frame=frame, same=frame, prices=frame.price))
    pd.testing.assert_frame_equal(back.frame, frame)
    back.frame.loc[0, "price"] = 9
    assert (back.same.price.tolist(), back.prices.tolist()) == ([9, 2], [1, 2])


def test_what_draws_from_a_global_generator_goes_on_doing_so():
    old = Box(law=scipy.stats.norm(3, 2), gauss=random.gauss, rng=torch.default_generator)

    def draws(box):
        random.seed(1), np.random.seed(1), torch.manual_seed(1)
        return box.law.rvs(), box.gauss(), torch.rand(1, generator=box.rng).item()

    assert draws(resumed(old)) == draws(old)


def test_views_stay_views_but_do_not_drag_a_data_set_along():
    array, tensor = np.zeros(4), torch.zeros(4)
    back = resumed(Box(tail=array[2:], array=array, end=tensor[2:], tensor=tensor))
    back.tail += 1
    back.end += 1
    assert back.array.tolist() == back.tensor.tolist() == [0, 0, 1, 1]
    assert len(state.dump(Box(a=np.zeros(10**6)[:2], b=torch.zeros(10**6)[:2]))) < 1000


@pytest.mark.parametrize(
    ("rng", "draw"),
    [
        (random.Random(1), lambda rng: rng.gauss()),
        (np.random.default_rng(1), lambda rng: (rng.random(), rng.spawn(1)[0].random())),
        (np.random.RandomState(1), lambda rng: rng.normal()),
        (torch.Generator().manual_seed(1), lambda rng: torch.rand(1, generator=rng).item()),
        (itertools.count(5, 2), next),
    ],
)
def test_a_generator_goes_on_where_it_was(rng, draw):
    draw(rng)
    assert draw(resumed(Box(rng=rng)).rng) == draw(rng)


@pytest.mark.parametrize("made_by_constructor", [True, False])
def test_a_network_trains_on_under_its_optimizer(made_by_constructor):
    def make():
        net = torch.nn.Sequential(torch.nn.Linear(2, 3), torch.nn.BatchNorm1d(3))
        return Box(net=net, optimizer=torch.optim.Adam(net.parameters()))

    def step(box):
        box.loss = box.net(torch.eye(2)).pow(3).sum()
        box.loss.backward()
        box.optimizer.step()
        return [tensor.tolist() for tensor in box.net.state_dict().values()]

    step(old := make())
    back = resumed(old, make() if made_by_constructor else None)
    assert [step(back), step(back)] == [step(old), step(old)]


class Damped(torch.optim.SGD):
    def __init__(self, parameters):
        super().__init__(parameters, lr=1.0)
        self.damping = 0.5


def test_an_optimizer_keeps_its_own_attributes_and_its_scheduler():
    optimizer = Damped([torch.nn.Parameter(torch.ones(1))])
    scheduler = torch.optim.lr_scheduler.LambdaLR(optimizer, lambda step: 1 / (1 + step))
    back = resumed(Box(optimizer=optimizer, scheduler=scheduler))
    back.optimizer.step()
    back.scheduler.step()
    assert (back.optimizer.damping, back.optimizer.param_groups[0]["lr"]) == (0.5, 0.5)


def test_shared_references_and_cycles_stay():
    shared, graph = [], networkx.path_graph(3)
    old = Box(a=shared, b={"b": shared}, pair=Pair(1, shared), graph=graph, degree=graph.degree)
    shared += old, old.pair
    back = resumed(old)
    assert back.a is back.b["b"] is back.pair.right is back.a[1].right
    assert back.a[0] is back
    back.graph.add_edge(0, 2)
    assert back.degree[0] == 2


def test_attributes_are_replaced_and_a_constant_that_one_began_as_stays():
    twice = [0]
    fresh = Box(options=DEFAULTS, a=twice, b=twice, gone=1)
    resumed(Box(options={"rate": 2}, a=[1], b=[2]), fresh)
    assert vars(fresh) == {"options": {"rate": 2}, "a": [1], "b": [2]}
    assert DEFAULTS == {"rate": 1}


def test_each_root_of_a_list_is_loaded_in_place():
    first, second = Box(n=1), Box(n=2)
    first.other = second
    fresh = [Box(), Box()]
    state.load(list(fresh), state.dump([first, second]))
    assert [box.n for box in fresh] == [1, 2]
    assert fresh[0].other is fresh[1]


class Drawing:
    REBUILT = ("draws",)

    def __init__(self, rng):
        self.rng, self.draws = rng, (rng.random() for _ in itertools.count())


def test_a_rebuilt_attribute_sees_the_saved_one_that_it_holds_or_the_load_is_refused():
    old = Box(plugin=Drawing(random.Random(1)))
    next(old.plugin.draws)
    back = resumed(old, Box(plugin=Drawing(random.Random(1))))
    assert next(back.plugin.draws) == next(old.plugin.draws)
    old = Drawing(np.random.default_rng(1))
    next(old.draws)
    with pytest.raises(InputError, match=r"Drawing\.rng has changed, and an attribute in REBUILT"):
        resumed(old, Drawing(np.random.default_rng(1)))


def test_what_has_rebuilt_attributes_must_come_from_a_constructor():
    with pytest.raises(InputError, match=r"the Drawing in late\.0 has REBUILT"):
        resumed(Box(late=[Drawing(random.Random(1))]))


class Agent:
    REBUILT = ("workload",)

    def __init__(self, workload):
        self.workload, self.faults = workload, []
        self.complain, self.report = self.faults.append, lambda: self.faults
        self.lock, self.logger = threading.Lock(), logging.getLogger("agent")
        self.draw, calls = random.Random(1).random, 0

        def count():
            nonlocal calls
            return (calls := calls + 1)

        self.count = count


def test_what_is_rebuilt_stays_fresh_and_functions_go_on_with_the_old_state():
    old, fresh = Agent("old" * 1000), Agent("fresh")
    old.complain("first"), old.count(), old.draw()
    resumed(old, fresh).complain("second")
    assert (fresh.workload, fresh.report()) == ("fresh", ["first", "second"])
    assert (fresh.count(), fresh.draw()) == (2, old.draw())


def learn(box, slope):
    box.policy, box.curves = box.exploit, [lambda x: slope * x, lambda x, k=slope: k + x]
    box.table = collections.defaultdict(lambda: collections.defaultdict(lambda: 0.5))
    box.table["a"]["b"] += 1
    box.bound = functools.partial(math.pow, slope)


def test_a_function_that_was_chosen_or_made_later_is_not_left_as_the_constructor_had_it():
    old, fresh = Box(), Box()
    fresh.policy = fresh.explore
    learn(old, 3)
    resumed(old, fresh)
    assert fresh.policy() == ("exploit", fresh)
    assert [curve(2) for curve in (*fresh.curves, fresh.bound)] == [6, 5, 9]
    assert (fresh.table["a"]["b"], fresh.table["a"]["c"], fresh.table["d"]["e"]) == (1.5, 0.5, 0.5)


def test_inner_functions_share_their_variables_and_see_the_modules(monkeypatch):
    total = 0

    def add(times):
        nonlocal total
        total += DEFAULTS["rate"]
        return times and add(times - 1)

    back = resumed(Box(add=add, total=lambda: total, cached=functools.cache(add)))
    monkeypatch.setitem(DEFAULTS, "rate", 10)
    back.add(1), back.cached(0), back.cached(0)
    assert (back.total(), total) == (30, 0)


class Stream:
    def __init__(self):
        self.drawn, self.numbers = 0, (n * n for n in range(9))


class SavedStream(Stream):
    def state_dict(self):
        return {"drawn": self.drawn}

    def load_state_dict(self, saved):
        self.drawn = saved["drawn"]
        self.numbers = itertools.islice(self.numbers, self.drawn, None)


def test_what_cannot_be_saved_refuses_only_the_load_and_state_dict_is_the_way_out():
    saved = state.dump(Box(plugin=Stream()))
    with pytest.raises(InputError, match=r"Stream.numbers is a generator.*state_dict"):
        state.load(Box(plugin=Stream()), saved)
    old = Box(plugin=SavedStream())
    old.plugin.drawn = 3
    assert next(resumed(old, Box(plugin=SavedStream())).plugin.numbers) == 9


@pytest.mark.parametrize(
    ("hold", "said"),
    [
        (lambda file: file, "Box.log is a TextIOWrapper"),
        (lambda file: {"a": [Point(file)]}, "Point.x is a TextIOWrapper"),
        (lambda file: [file.readline], "Box.log holds a TextIOWrapper"),
        (lambda file: lambda: file, "Box.log holds a TextIOWrapper"),
        (lambda _: threading.Thread(), "Box.log holds a "),
    ],
)
def test_an_open_file_or_a_thread_is_named_and_left_alone(hold, said):
    with open(__file__) as file:
        saved = state.dump(Box(first=1, log=hold(file), last=Point(1)))
        assert file.readline() == "import collections\n"
    with pytest.raises(InputError, match=f"^{said}"):
        state.load(Box(), saved)


def test_states_that_cannot_be_saved_still_differ():
    stream = Stream()
    before = state.dump(stream)
    stream.drawn += 1
    assert state.dump(stream) != before == state.dump(Stream())


def test_a_chain_that_is_too_deep_does_not_fail_the_dump():
    saved = state.dump(functools.reduce(lambda inner, _: Box(inner=inner), range(10**5), None))
    with pytest.raises(InputError, match="could not be saved"):
        state.load(Box(), saved)


def test_neither_numpy_nor_torch_is_imported():
    check = "import sys, flowbid_core.state; assert not {'numpy', 'torch'} & set(sys.modules)"
    subprocess.run([sys.executable, "-c", check], check=True)
