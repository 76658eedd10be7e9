"""What a ServerApp would send. It is run only until it starts its strategy."""

import contextlib
import inspect
from collections.abc import Iterator
from typing import Any, NoReturn
from unittest.mock import patch

from flwr.app import ConfigRecord, Context, RecordDict
from flwr.common.constant import SUPERLINK_NODE_ID
from flwr.serverapp.strategy import FedAvg, FedProx, Strategy

from flowbid_core import randomness
from flowbid_core.errors import RunError

_NO_STRATEGY = (
    "the ServerApp must start a strategy of flwr.serverapp.strategy in its @app.main(), before it "
    "sends any message"
)
_LEAST_NODES = "min_available_nodes", "min_train_nodes", "min_evaluate_nodes"


class Server:
    """Creating one runs the ServerApp, which draws new initial `arrays`."""

    def __init__(self, server_app: Any, run_config: dict[str, Any], owners: int) -> None:
        context = Context(0, SUPERLINK_NODE_ID, {}, RecordDict(), dict(run_config))
        given = _arguments_of_start(server_app, _Grid(owners), context)
        self._strategy = given["self"]
        self.arrays = given["initial_arrays"]
        self.evaluate_fn: Any = given.get("evaluate_fn")
        self.weighted_by: str = getattr(self._strategy, "weighted_by_key", "num-examples")
        self._train_config = given.get("train_config") or ConfigRecord()
        self._evaluate_config = given.get("evaluate_config") or ConfigRecord()
        # A strategy waits for ever if it has too few nodes.
        self._grid = _Grid(max(owners, *(getattr(self._strategy, n, 2) for n in _LEAST_NODES)))
        self._train_messages: list[Any] = []

    @property
    def other_strategy(self) -> str | None:
        """The strategy's name, unless it takes the plain weighted mean."""
        cls = type(self._strategy)
        is_mean = cls.aggregate_train in (FedAvg.aggregate_train, FedProx.aggregate_train)
        return None if is_mean else cls.__name__

    def train_message(self, round: int) -> Any:
        """A strategy may change its config as it goes, so every round is configured, in order."""
        while (done := len(self._train_messages)) < round:
            message = self._configure(self._strategy.configure_train, done + 1, self._train_config)
            if message is None:
                raise RunError(f"the strategy asks nobody to train in round {done + 1}")
            self._train_messages.append(message)
        return self._train_messages[round - 1]

    def evaluate_message(self) -> Any:
        """Return None if the strategy asks no client to evaluate."""
        return self._configure(self._strategy.configure_evaluate, 1, self._evaluate_config)

    def _configure(self, method: Any, round: int, config: Any) -> Any:
        with randomness.preserved(), randomness.seeded(round):  # it draws the nodes
            message = next(iter(method(round, self.arrays, config, self._grid)), None)
        if message is not None:
            message.content = RecordDict(
                {k: record.copy() for k, record in message.content.items()}
            )
        return message


class _Grid:
    """It has nodes to choose among, and reaches none."""

    def __init__(self, nodes: int) -> None:
        self._nodes = nodes

    def get_node_ids(self) -> list[int]:
        return [node_id(partition) for partition in range(self._nodes)]

    def __getattr__(self, name: str) -> NoReturn:
        raise RunError(_NO_STRATEGY)


def node_id(partition: int) -> int:
    return int(SUPERLINK_NODE_ID) + 1 + partition


class _Started(BaseException):
    """Not an Exception, so that no app catches it."""


def _arguments_of_start(server_app: Any, grid: _Grid, context: Any) -> dict[str, Any]:
    given: dict[str, Any] = {}

    def recorder(start: Any) -> Any:
        def record(*args: Any, **kwargs: Any) -> NoReturn:
            bound = inspect.signature(start).bind(*args, **kwargs)
            given.update(bound.arguments | bound.kwargs)
            raise _Started

        return record

    with contextlib.ExitStack() as stack, contextlib.suppress(_Started):
        for cls in {cls for cls in _family(Strategy) if "start" in vars(cls)}:
            stack.enter_context(patch.object(cls, "start", recorder(cls.start)))
        server_app(grid, context)
    if "initial_arrays" not in given:
        raise RunError(_NO_STRATEGY)
    return given


def _family(cls: Any) -> Iterator[Any]:
    yield cls
    for subclass in cls.__subclasses__():
        yield from _family(subclass)
