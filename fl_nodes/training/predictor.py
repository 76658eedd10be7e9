"""A saved model, put to use on raw inputs."""

from pathlib import Path
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from fl_nodes.datasets.preparation import Preparation
from fl_nodes.datasets.text_encoding import TextEncoding
from fl_nodes.tasks.classification import class_scores
from fl_nodes.tasks.outputs import main_output
from fl_nodes.training.architecture import Architecture
from fl_nodes.training.trainers import forward
from flowbid_core import randomness
from flowbid_core.errors import InputError
from flowbid_core.plugins import PluginSpec

_BATCH = 125


class Predictor:
    def __init__(self, model: PluginSpec, preparation: Preparation, file: Path) -> None:
        self.classes = preparation.labels.classes
        self._preparation = preparation
        dtype = torch.long if preparation.inputs == "integers" else torch.float32
        sample = torch.zeros(2, *preparation.shape, dtype=dtype)
        self._model = Architecture(model, preparation, sample).restore(file)

    def predict(self, raw: Any) -> NDArray[Any]:
        """Return each input's class by its name, its numbers, or the token that follows it."""
        coding, encoder = self._preparation.labels, self._preparation.encoder
        if coding.kind in ("scaled", "numbers"):
            numbers = coding.unscale(self._outputs(raw).numpy())
            return numbers[:, 0] if numbers.shape[1:] == (1,) else numbers
        best: NDArray[np.int64] = self.probabilities(raw).argmax(axis=1)
        if coding.kind == "classes":
            names: NDArray[Any] = np.array(coding.classes)
            return np.asarray(names[best])
        if isinstance(encoder, TextEncoding):
            return np.array([encoder.text([token]) for token in best])
        return best

    def probabilities(self, raw: Any) -> NDArray[np.float32]:
        kind = self._preparation.labels.kind
        if kind in ("scaled", "numbers"):
            raise InputError("this model predicts numbers, so it gives no probabilities")
        scores = class_scores(self._outputs(raw))
        return scores[:, : self._preparation.classes].softmax(dim=1).numpy()

    def _outputs(self, raw: Any) -> Tensor:
        encoder = self._preparation.encoder
        if isinstance(encoder, TextEncoding) and np.asarray(raw).dtype.kind in "UO":
            batches = [encoder.prompt(str(text))[None] for text in np.atleast_1d(raw)]
        else:
            inputs = self._preparation.apply(raw)
            batches = [inputs[first : first + _BATCH] for first in range(0, len(inputs), _BATCH)]
        if not batches:
            raise InputError("there are no inputs to predict from")
        with randomness.seeded(0), torch.inference_mode():
            return torch.cat([self._run(torch.tensor(batch)) for batch in batches])

    def _run(self, batch: Tensor) -> Tensor:
        if self._preparation.labels.kind == "tokens":
            return main_output(forward(self._model, batch.long()))[:, -1].clone()
        return main_output(forward(self._model, batch))
