"""A run's results as data frames."""

import functools
import os
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pandas as pd
from numpy.typing import NDArray

from flowbid.results import exports
from flowbid.storage import folder
from flowbid_core.errors import InputError, suggest
from flowbid_core.events import Logged

if TYPE_CHECKING:
    from fl_nodes.training.predictor import Predictor


class Run:
    """A run folder. Each frame has the columns of the CSV file of the same name.

    All derives from the events, so a run that was killed, or is still going, opens too.
    """

    def __init__(self, path: Path) -> None:
        self.folder = path
        self._predictors: dict[str, Predictor] = {}
        self._results = folder.read(path)
        self.summary: dict[str, Any] = exports.summary(self._results)

    def __repr__(self) -> str:
        status, backend = self.summary["status"], self.summary["backend"]
        return f"<Run {self.folder}: {status}, {self._results.last_round} rounds, {backend}>"

    @functools.cached_property
    def rounds(self) -> pd.DataFrame:
        """A row for each round and consumer: its auction, its model and its cost."""
        return self.table("rounds")

    @functools.cached_property
    def auctions(self) -> pd.DataFrame:
        """A row for each bid."""
        return self.table("auctions")

    @functools.cached_property
    def owners(self) -> pd.DataFrame:
        """A row for each owner and round: its cost, bid, payment and profit."""
        return self.table("owners")

    @functools.cached_property
    def holdings(self) -> pd.DataFrame:
        """A row for each owner: its client, samples, share of wrong labels and class mix."""
        return self.table("holdings")

    @functools.cached_property
    def links(self) -> pd.DataFrame:
        """A row for each directed link that carried model traffic in a round."""
        return self.table("links")

    @functools.cached_property
    def logged(self) -> pd.DataFrame:
        """A row for each figure that a plug-in gave to `context.log` in a finished round."""
        events = folder.decode(self.folder, (self.folder / folder.EVENTS).read_bytes())
        rows = (
            (event.round, event.host, *figure)
            for event in events
            if isinstance(event, Logged) and event.round <= self._results.last_round
            for figure in event.figures.items()
        )
        return _frame(("round", "host", "name", "value"), rows)

    def table(self, name: str) -> pd.DataFrame:
        """Return any CSV file's table, such as `targets` or a forward market's `consumers`."""
        tables = {Path(file).stem: table for file, table in exports.tables(self._results).items()}
        if name not in tables:
            raise InputError(f"this run has no table {name}; {suggest(name, tables)}")
        return _frame(*tables[name])

    def model(self, consumer: str = "c1") -> dict[str, Any]:
        """Return a consumer's last model, as tensors for `load_state_dict`."""
        from flowbid.storage.models import read_state

        return read_state(self._model_file(consumer))

    def predict(self, inputs: Any, consumer: str = "c1") -> NDArray[Any]:
        """Return the model's answer to each input, given as the data set had them.

        That is a class by its own name, numbers in the target's units, or a text's next token.
        """
        return self._predictor(consumer).predict(inputs)

    def predict_proba(self, inputs: Any, consumer: str = "c1") -> pd.DataFrame:
        """Return a row of probabilities for each input, with a column for each class or token."""
        predictor = self._predictor(consumer)
        return pd.DataFrame(predictor.probabilities(inputs), columns=predictor.classes or None)

    def _predictor(self, consumer: str) -> Predictor:
        from flowbid.api.predicting import predictor

        if consumer not in self._predictors:
            self._predictors[consumer] = predictor(self.folder, self._model_file(consumer))
        return self._predictors[consumer]

    def _model_file(self, consumer: str) -> Path:
        if not (file := self.folder / f"{consumer}.safetensors").exists():
            raise InputError(f"{self.folder} holds no model of {consumer}")
        return file


def load(path: str | os.PathLike[str]) -> Run:
    """Open a run folder."""
    return Run(Path(path).expanduser().absolute())


def _frame(columns: Sequence[str], rows: Iterable[tuple[object, ...]]) -> pd.DataFrame:
    """What is missing becomes NaN or NA, so that sums and masks work on every column."""
    frame = pd.DataFrame(list(rows), columns=list(columns))
    for name in frame.columns[frame.dtypes == "object"]:
        column = frame[name]
        frame[name] = column.astype(float) if column.isna().all() else column.convert_dtypes()
    return frame
