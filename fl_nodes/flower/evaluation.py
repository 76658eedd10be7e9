"""A model's metrics and its quality, by the app's own evaluation.

The results take the ServerApp's `evaluate_fn` if there is one, and else the mean of all clients.
Every winner needs a quality in every round, so that comes from a few clients' held-out examples.
"""

import functools
from collections import defaultdict
from collections.abc import Iterable, Mapping

from fl_nodes.flower.app import App
from fl_nodes.standalone.trainer import Arrays
from flowbid_core import seeds
from flowbid_core.errors import InputError, RunError, suggest
from flowbid_core.events import Metric

_BEST = {"acc": 1.0, "f1": 1.0, "auc": 1.0, "loss": 0.0, "mse": 0.0, "mae": 0.0, "perplexity": 0.0}
"""Parts of the usual metrics' names, in the order of preference, and their best values."""


class Evaluation:
    """A metric whose `best` is over 0 is given as a share of that, and so 85% becomes 0.85."""

    def __init__(self, app: App, name: str | None, best: float | None, validation: int) -> None:
        if not (app.server_evaluates or app.clients_evaluate):
            raise RunError("the app evaluates nothing; give it an evaluate_fn or @app.evaluate()")
        self._app = app
        self._validation = validation
        self._order = seeds.stream(0, "validation").sample(range(app.owners), app.owners)
        weights = app.initial_weights()
        first = self._test(weights)
        name = name or next(filter(None, (_named(part, first) for part in _BEST)), "")
        if name not in first:
            raise InputError(
                f"training.trainer.metric: name one of the app's; {suggest(name, first)}"
            )
        kind = next((part for part in _BEST if part in name.lower()), name)
        if best is None:
            if kind not in _BEST:
                raise InputError(f"training.trainer.best: give the best {name}, such as 1 or 0")
            best = 100.0 if _BEST[kind] and first[name] > 1 else _BEST[kind]
        self._name = name
        self._best = best
        self.metric = Metric(name, "higher" if best else "lower")
        of_clients = self._of_clients(weights, self._order[:1]) if app.clients_evaluate else {}
        self._clients_name = name if name in of_clients else _named(kind, of_clients)

    def test(self, weights: Arrays) -> dict[str, float]:
        return self._with_metric(self._test(weights), self._name)

    def validate(self, weights: Arrays) -> dict[str, float]:
        if not self._clients_name:
            return self.test(weights)
        metrics = self._of_clients(weights, self._order, enough=self._validation)
        return self._with_metric(metrics, self._clients_name)

    def quality(self, metrics: Mapping[str, float]) -> float:
        value = metrics[self._name]
        if value > 1 and self._best:
            raise RunError(f"{self._name} is over {self._best:g}; set training.trainer.best")
        return max(value, 0) if self._best else 1 / (1 + max(value, 0))

    def _test(self, weights: Arrays) -> dict[str, float]:
        if self._app.server_evaluates:
            return self._app.evaluate_on_server(weights)
        return self._of_clients(weights, range(self._app.owners))

    def _of_clients(
        self, weights: Arrays, partitions: Iterable[int], enough: int | None = None
    ) -> dict[str, float]:
        """Return their mean, weighted by examples, of as many as have `enough` between them."""
        sums: defaultdict[str, float] = defaultdict(float)
        examples = 0
        for partition in partitions:
            reply = self._app.evaluate_on_client(partition, weights)
            for name, value in reply.metrics.items():
                sums[name] += reply.examples * value
            examples += reply.examples
            if enough and examples >= enough:
                break
        return {name: total / max(examples, 1) for name, total in sums.items()}

    def _with_metric(self, metrics: dict[str, float], name: str) -> dict[str, float]:
        """Clients may have their own `name` for it, such as eval_acc for accuracy."""
        if name not in metrics:
            raise RunError(f"the app's evaluation no longer gives {name}")
        return {self._name: metrics.pop(name) / (self._best or 1)} | metrics


evaluation_of = functools.lru_cache(8)(Evaluation)


def _named(part: str, metrics: Iterable[str]) -> str | None:
    return next((name for name in metrics if part in name.lower()), None)
