"""The trainer `flower`. The launcher checks its parameters, so flwr and torch are imported late."""

import importlib.util
import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from pydantic import AfterValidator, NonNegativeFloat, PositiveInt

from fl_nodes.standalone.trainer import Arrays
from fl_nodes.training.context import TrainingContext
from flowbid_core.errors import InputError
from flowbid_core.events import Metric
from flowbid_core.imports import PROJECT_FILE

if TYPE_CHECKING:
    from fl_nodes.flower.app import App
    from fl_nodes.flower.evaluation import Evaluation


def _project_file(app: Path) -> Path:
    file = app.expanduser() if app.name == PROJECT_FILE else app.expanduser() / PROJECT_FILE
    if not file.is_file():
        raise ValueError(f"there is no file {file}; give the folder of a Flower app")
    return file.resolve()


class FlowerTrainer:
    """Runs the app in the folder `app`, with `config` on top of its run config.

    `metric` and its `best` value are found by the usual names, if they are left out. A quality is
    measured on at least `validation` of the clients' held-out examples.
    """

    REBUILT = ("_app", "_evaluation", "_owners")

    _app: App
    _evaluation: Evaluation

    def __init__(
        self,
        app: Annotated[Path, AfterValidator(_project_file)],
        config: dict[str, Any] | None = None,
        metric: str | None = None,
        best: NonNegativeFloat | None = None,
        validation: PositiveInt = 500,
    ) -> None:
        if not importlib.util.find_spec("flwr"):
            raise InputError("training.trainer: flower needs flwr; run pip install '.[flower]'")
        self._project = app
        self._config = config or {}
        self._measure = metric, best, validation
        self._state: Any = None  # Flower's `context.state`

    @property
    def metric(self) -> Metric:
        return self._evaluation.metric

    @property
    def epochs(self) -> int:
        return self._app.epochs

    def prepare(self, owners: Sequence[str], rounds: int) -> None:
        # flwr reads these as it is imported.
        os.environ["FLWR_TELEMETRY_ENABLED"] = "0"
        os.environ.setdefault("FLWR_LOG_LEVEL", "ERROR")
        from fl_nodes.flower.app import load_app
        from fl_nodes.flower.evaluation import evaluation_of

        self._owners = owners
        self._app = load_app(self._project, self._config, len(owners), rounds)
        self._evaluation = evaluation_of(self._app, *self._measure)

    def initial_weights(self) -> Arrays:
        return self._app.initial_weights()

    def samples(self, owner: str) -> int:
        return self._app.samples(self._owners.index(owner))

    def train(self, weights: Arrays, context: TrainingContext) -> tuple[Arrays, int]:
        partition, epochs = self._owners.index(context.owner), context.attributes.get("epochs")
        reply = self._app.train(partition, context.round, weights, self._state, epochs)
        self._state = reply.state or None
        if reply.metrics:
            context.log(**reply.metrics)
        return reply.arrays, reply.examples

    def evaluate(self, weights: Arrays) -> Mapping[str, float]:
        return self._evaluation.test(weights)

    def validate(self, weights: Arrays) -> Mapping[str, float]:
        return self._evaluation.validate(weights)

    def quality(self, metrics: Mapping[str, float]) -> float:
        return self._evaluation.quality(metrics)
