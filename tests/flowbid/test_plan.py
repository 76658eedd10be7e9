"""`flowbid plan`: its arithmetic and search on made-up curves, and then real pilots."""

import functools
import json
import math
from pathlib import Path

import pytest

from flowbid.cli.plan import plan
from flowbid.experiments.plan import planner, view
from flowbid.experiments.plan.choices import EPOCHS, SHARD, SIZE, choices_for
from flowbid.experiments.plan.curves import Evidence, curve_of, with_margin
from flowbid.experiments.plan.scale import Scale
from flowbid.experiments.plan.search import search
from flowbid.scenario import loader
from flowbid.scenario.model import resolve
from flowbid.sweep import definition, run
from flowbid_core.errors import InputError
from flowbid_core.events import ACCURACY, Metric

TINY = "data={owners: 4, samples: 100}", "data.samples=100", "data.validation=1000", f"{SIZE}=200"


@pytest.fixture(autouse=True)
def elsewhere(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def curve(qualities, paid=10.0, limit=100, budget=math.inf):
    each = {"paid": paid, "predicted_link_bytes": 1000}
    rows = [
        each | {"quality": quality, "metric": quality - 0.01, "clock_seconds": 2.0 * round}
        for round, quality in enumerate(qualities, 1)
    ]
    return curve_of(rows, limit, budget, Scale(ACCURACY, []))


def rising(ceiling, rate, rounds=6):
    return [ceiling * (1 - 0.5 * math.exp(-rate * round)) for round in range(1, rounds + 1)]


@functools.cache
def choices(*overrides, scenario="demo"):
    resolved = resolve(loader.load(scenario, overrides)).scenario
    return choices_for(resolved, [1, 2], {}, {own.partition("=")[0] for own in overrides})


def test_a_prediction_is_the_mean_of_what_the_pilots_took():
    evidence = Evidence([curve([0.5, 0.9]), curve([0.5, 0.7, 0.6, 0.8], paid=20.0)], 5000)
    assert evidence.predict(0.8) == (3, (2, 4), 50, 3000, 6, pytest.approx(0.84), False)


def test_a_pilot_that_falls_short_is_carried_on_to_the_limit_or_the_budgets_end():
    predicted = Evidence([curve(rising(0.9, 0.2))], 5000).predict(0.82)  # truly in round 9
    assert predicted.extrapolated
    assert predicted.rounds == pytest.approx(9, abs=1)
    assert (predicted.payments, predicted.clock_seconds) == (10 * predicted[0], 2 * predicted[0])
    for bound in {"limit": 7}, {"budget": 79.0}:
        cut = curve(rising(0.9, 0.2), **bound)
        assert len(cut) == 7
        assert Evidence([cut], 5000).cautious_payments(0.82) is None


def test_a_choice_that_levels_off_at_the_target_on_any_seed_does_not_reach_it():
    level, good = (curve([0.5, *[top] * 9]) for top in (0.805, 0.9))
    assert with_margin(0.8, 6400) == pytest.approx(0.81)
    assert Evidence([level], 6400).cautious_payments(0.8) is None
    assert Evidence([good, good, level], 6400).cautious_payments(0.8) is None
    assert Evidence([good, good], 6400).cautious_payments(0.8) == [10, 10]
    assert Evidence([good, good, level], 6400).best_target() == 0.794


class Model:
    """More data has a higher ceiling, and more epochs on larger shards get there sooner."""

    def __init__(self, lucky=lambda choice: False):
        self.lucky = lucky

    def screen(self, choices):
        return {choice: self.confirm(choice, 0.05 * self.lucky(choice)) for choice in choices}

    def confirm(self, choice, luck=0.0):
        ceiling = 0.9 - 100 / choice.size * (choice.size < 10**4) + luck
        rate = 0.2 * math.sqrt(choice.epochs * choice.spread.shard / 500)
        return Evidence([curve(rising(ceiling, rate, 40), choice.size, limit=40)], 5000)


@pytest.mark.parametrize("target", [0.4, 0.7, 0.8, 0.86])
def test_the_search_finds_what_trying_every_choice_would(target):
    grid, model = choices(), Model()
    every = {grid.start}
    for _ in range(3):
        every |= {near for choice in every for near in grid.near(choice, any_size=True)}
    paid = (model.confirm(choice).cautious_payments(target) for choice in every)
    found = search(target, grid, model)
    assert sum(found.evidence[found.chosen].cautious_payments(target)) == min(
        map(sum, filter(None, paid))
    )
    assert len(found.evidence) < len(every) / 2


def test_a_choice_that_was_only_lucky_is_dropped():
    found = search(0.8, choices(), Model(lucky=lambda choice: choice.size == 1000))
    assert (found.confirmed[0].size, found.chosen.size) == (1000, 2000)


def test_choices_that_make_no_difference_are_confirmed_once():
    class Everyone(Model):
        def confirm(self, choice, luck=0.0):
            ceiling = 0.7 + 3 * luck if choice.epochs == 5 else 0.8
            return Evidence([curve(rising(ceiling, 0.2, 40), limit=40)], 5000)

    found = search(0.72, choices(), Everyone(lucky=lambda choice: True))
    assert [choice.epochs for choice in found.confirmed] == [5, 1]


RMSE = Metric("rmse", "lower", best=0.0)


def test_a_target_becomes_the_quality_that_pilots_had_with_it():
    one, other = [(0.5, 20.0), (0.7, 12.0), (0.6, 16.0)], [(0.4, 20.0), (0.6, 12.0)]
    scale = Scale(RMSE, [one])
    assert [scale.quality_of(rmse) for rmse in (25, 14, 10, 0)] == [0.5, 0.65, 0.75, 1]
    assert [scale.value_of(quality) for quality in (0.65, 0.75, 1)] == [14, 10, 0]
    assert Scale(RMSE, [one, other]).quality_of(14) == 0.6
    assert Scale(RMSE, [[(0.5, 20.0)] * 3]).quality_of(19) == 1
    assert Scale(ACCURACY, [[(0.2, 0.4), (0.6, 0.8)]]).quality_of(0.7) == 0.5


def test_the_margin_of_another_metric_is_the_pilots_spread():
    evidence = Evidence([curve([0.5, top]) for top in (0.75, 0.8125, 0.875)], validation=None)
    assert evidence.best_target() == 0.6875
    assert evidence.cautious_payments(0.68) == [10, 10]
    assert evidence.cautious_payments(0.69) is None


def test_out_of_reach_the_search_ends_on_the_best_that_there_is():
    found = search(0.95, choices(), Model())
    assert (found.chosen.size, len(found.confirmed)) == (12_000, 1)
    assert found.evidence[found.chosen].best_target() == 0.891


def test_a_slow_starters_steep_forecast_does_not_pass_for_the_best_reachable():
    class Slow(Model):
        def screen(self, choices):
            steep = Evidence([curve(rising(0.93, 0.1))], 5000)
            return super().screen(choices) | {c: steep for c in choices if c.size == 1000}

    assert search(0.95, choices(), Slow()).chosen.size == 12_000


def test_the_choices_deal_the_same_data_to_more_owners_or_fewer():
    grid = choices()
    assert grid.sizes == [250, 500, 1000, 2000, 4000, 8000, 12_000]
    assert [(s.shard, s.owners) for s in grid.spreads] == [(250, 48), (500, 24), (1000, 12)]
    assert grid.epochs == [1, 2, 5]


def test_what_the_user_has_fixed_is_not_chosen():
    grid = choices(f"{EPOCHS}=3", f"{SIZE}=900", "data.owners=5")
    assert set(grid.near(grid.start, any_size=True)) == {grid.start}
    assert grid.start.settings() == {SIZE: 900, EPOCHS: 3}
    assert [spread.samples for spread in choices(scenario="mixed").spreads] == [None]
    named = choices("network.links=[{host: o20, delay: 5ms}]")
    assert [spread.owners for spread in named.spreads] == [48, 24]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        *(({"target": bad}, "--target should be") for bad in ("82", "0", "nan", "101%", "high")),
        ({"scenario": "forward"}, "for the reverse market"),
        ({"overrides": ["market.target_quality=0.7"]}, "from --target"),
        ({"vary": ["training.epoch=[1]"]}, "did you mean training.epochs"),
        ({"vary": [f"{EPOCHS}=[0, 1]"]}, "whole numbers over 0"),
        ({"vary": [f"{EPOCHS}=1"], "overrides": [f"{EPOCHS}=2"]}, "also given to --vary"),
        ({"vary": [f"{SIZE}=[20000]"]}, "hold only 12,000"),
        ({"vary": [f"{SHARD}=[20000]"]}, "more than all the owners hold"),
        ({"vary": [f"{SHARD}=[100]"], "scenario": "mixed"}, "has fixed the owners"),
    ],
)
def test_bad_input_is_refused_before_any_pilot(arguments, message):
    with pytest.raises(InputError, match=message):
        plan(**{"target": "0.8"} | arguments)
    assert not Path("runs").exists()


def test_a_plans_settings_repeat_its_pilots_and_an_unreachable_target_is_called_so(capsys):
    asked = {"overrides": TINY, "vary": {EPOCHS: [1, 5]}, "pilots": 1, "pilot_rounds": 4}
    made = planner.make(planner.Request("small", 0.6, **asked))
    assert (made.reachable, made.findings.chosen.epochs) == (True, 5)
    assert "--set market.target_quality=0.6 --set training.epochs=5" in made.command
    assert made.command in "\n".join(view.verdict(made))
    again = definition.load("small", made.overrides, seeds=str(made.seeds[-1]))
    (row,) = run.run(again, run.Options(simulate=True), say=lambda _: None).runs
    columns = "rounds", "spent", "overlay.predicted_link_bytes", "last.clock_seconds", "accuracy"
    rounds, _, *costs, _ = made.prediction
    assert [row[column] for column in columns] == pytest.approx([rounds, *costs])

    screened = {file: file.stat().st_mtime_ns for file in made.folder.glob("runs/*/events.jsonl")}
    plan("99%", "small", list(TINY), [f"{EPOCHS}=[1, 5]"], 1, 4, as_json=True)
    document = json.loads(capsys.readouterr().out)
    assert (document["target"], document["reachable"]) == (0.99, False)
    assert 0.6 < document["best_reachable"] < 0.9
    assert document["plan"]["settings"]["market.target_quality"] == document["best_reachable"]
    assert all(file.stat().st_mtime_ns == stamp for file, stamp in screened.items())
