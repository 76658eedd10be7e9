"""A Flower app, loaded once in a process, and the messages that its ClientApp is given."""

import contextlib
import functools
import operator
import sys
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from unittest.mock import patch

from flwr.app import Array, ArrayRecord, Context, Message, RecordDict
from flwr.common.config import flatten_dict, get_project_config
from flwr.common.constant import SUPERLINK_NODE_ID
from flwr.supercore.task_identity import TaskIdentity

from fl_nodes.flower.server import Server, node_id
from fl_nodes.flower.sizes import examples_of
from fl_nodes.standalone.trainer import Arrays
from flowbid_core.errors import InputError, RunError, suggest
from flowbid_core.projects import import_project

_EPOCHS, _ROUNDS = "local-epochs", "num-server-rounds"
_REPLACED = {
    _ROUNDS: "set training.rounds",
    "fraction-train": "the market chooses who trains",
    "fraction-fit": "the market chooses who trains",
    "fraction-evaluate": "all clients evaluate, unless the ServerApp does",
}


@contextlib.contextmanager
def _on_cpu() -> Iterator[None]:
    """An app takes a GPU if it sees one, and CUDA does not survive the fork into hosts."""
    with patch("torch.cuda.is_available", lambda: False):
        yield


@dataclass(frozen=True)
class Reply:
    arrays: Arrays
    examples: int
    metrics: dict[str, float]
    state: Any


def load_app(project: Path, config: dict[str, Any], owners: int, rounds: int) -> App:
    settings = get_project_config(project.parent)["tool"]["flwr"]["app"]
    run_config = _run_config(flatten_dict(settings.get("config")), flatten_dict(config), rounds)
    places = [settings["components"][part].partition(":") for part in ("clientapp", "serverapp")]
    variant = tuple(run_config.items()), owners
    with _on_cpu():
        modules = import_project(project, [module for module, _, _ in places], variant)
    client, server = (
        operator.attrgetter(name)(module)
        for module, (_, _, name) in zip(modules, places, strict=True)
    )
    return _app(client, server, *variant)


def _run_config(own: dict[str, Any], given: dict[str, Any], rounds: int) -> dict[str, Any]:
    for key in given:
        if key not in own:
            raise InputError(f"training.trainer.config: the app has no {key}; {suggest(key, own)}")
        if key in _REPLACED:
            raise InputError(f"training.trainer.config.{key}: has no effect; {_REPLACED[key]}")
    return own | given | ({_ROUNDS: rounds} if _ROUNDS in own else {})


@functools.lru_cache(8)
def _app(client: Any, server: Any, run_config: tuple[tuple[str, Any], ...], owners: int) -> App:
    return App(client, server, dict(run_config), owners)


class App:
    """It holds nothing of any one owner's, so all in a process share it."""

    def __init__(
        self, client_app: Any, server_app: Any, run_config: dict[str, Any], owners: int
    ) -> None:
        TaskIdentity.run_id = TaskIdentity.task_id = 0  # no Message can be made without these
        TaskIdentity.node_id = SUPERLINK_NODE_ID
        self.owners = owners
        self.epochs = max(int(run_config.get(_EPOCHS, 1)), 1)
        self._client_app = client_app
        self._server_app = server_app
        self._run_config = run_config
        self._server = self._start_server()
        self._evaluate_message = self._server.evaluate_message()
        self.samples = functools.cache(self._find_samples)
        if strategy := self._server.other_strategy:
            print(f"Note: training.aggregator takes the place of {strategy}.", file=sys.stderr)

    @property
    def server_evaluates(self) -> bool:
        return self._server.evaluate_fn is not None

    @property
    def clients_evaluate(self) -> bool:
        is_registered = any(f.startswith("evaluate.") for f in self._client_app._registered_funcs)
        return is_registered and self._evaluate_message is not None

    def initial_weights(self) -> Arrays:
        return _arrays(self._start_server().arrays)

    def train(
        self, partition: int, round: int, weights: Arrays, state: Any, epochs: float | None = None
    ) -> Reply:
        """`epochs` are those of the owner's bid, if it names any."""
        run_config = self._run_config
        if epochs not in (None, self.epochs):
            if _EPOCHS not in run_config:
                raise RunError(f"a bid names its epochs, but the app's config has no {_EPOCHS}")
            run_config = run_config | {_EPOCHS: int(epochs or 1)}
        return self._call(self._server.train_message(round), partition, weights, state, run_config)

    def evaluate_on_client(self, partition: int, weights: Arrays) -> Reply:
        return self._call(self._evaluate_message, partition, weights, None, self._run_config)

    @_on_cpu()
    def evaluate_on_server(self, weights: Arrays) -> dict[str, float]:
        # As the last round, for an app that evaluates only every so many.
        round = self._run_config.get(_ROUNDS, 0)
        return _numbers(self._server.evaluate_fn(round, _record(weights)) or {})

    @_on_cpu()
    def _start_server(self) -> Server:
        return Server(self._server_app, self._run_config, self.owners)

    def _find_samples(self, partition: int) -> int:
        weights = _arrays(self._server.arrays)
        return examples_of(lambda: self.train(partition, 1, weights, None).examples)

    @_on_cpu()
    def _call(
        self, like: Any, partition: int, weights: Arrays, state: Any, run_config: dict[str, Any]
    ) -> Reply:
        """Send a message `like` the strategy's, with these weights."""
        content = RecordDict({key: record.copy() for key, record in like.content.items()})
        if len(content.array_records) != 1:
            raise RunError("the strategy must send exactly one ArrayRecord")
        content[next(iter(content.array_records))] = _record(weights)
        node, kind = node_id(partition), like.metadata.message_type
        node_config = {"partition-id": partition, "num-partitions": self.owners}
        context = Context(0, node, node_config, state or RecordDict(), dict(run_config))
        reply = self._client_app(Message(content, node, kind), context)
        replied = f"for partition {partition}, the ClientApp's {kind} replied with"
        if not isinstance(reply, Message):
            raise RunError(f"{replied} {type(reply).__name__}, not a Message")
        if reply.has_error():
            raise RunError(f"{replied} error {reply.error.code}: {reply.error.reason}")
        records = reply.content.metric_records.values()
        metrics = {name: x for record in records for name, x in _numbers(record).items()}
        if self._server.weighted_by not in metrics:
            raise RunError(f"{replied} no {self._server.weighted_by} in a MetricRecord")
        examples = round(metrics.pop(self._server.weighted_by))
        arrays = list(reply.content.array_records.values())
        if kind.startswith("train") and len(arrays) != 1:
            raise RunError(f"{replied} {len(arrays)} ArrayRecords, not one")
        return Reply(_arrays(arrays[0]) if arrays else {}, examples, metrics, context.state)


def _record(weights: Arrays) -> Any:
    return ArrayRecord({name: Array(array) for name, array in weights.items()})


def _arrays(record: Any) -> Arrays:
    return {name: array.numpy() for name, array in record.items()}


def _numbers(metrics: Any) -> dict[str, float]:
    """A list becomes a number for each of its items, as `name.0`, `name.1` and so on."""
    numbers: dict[str, float] = {}
    for name, value in metrics.items():
        if isinstance(value, list):
            numbers |= {f"{name}.{index}": float(item) for index, item in enumerate(value)}
        else:
            numbers[name] = float(value)
    return numbers
