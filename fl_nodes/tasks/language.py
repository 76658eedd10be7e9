"""Language modelling: at each position, a model returns a score for each token that may follow.

The labels are those next tokens already, so nothing is shifted here.
"""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

from fl_nodes.datasets.labels import LabelKind
from fl_nodes.tasks.outputs import main_output
from flowbid_core import randomness
from flowbid_core.errors import InputError
from flowbid_core.events import Metric

if TYPE_CHECKING:
    from torch import Tensor, nn

PADDING = -100
"""The label of a position that does not count, as in torch and transformers."""


class LanguageModel:
    labels: LabelKind = "tokens"
    metric = Metric("perplexity", better="lower", best=1.0)
    default_model = "lstm"

    def loss(self, outputs: Any, labels: Tensor) -> Tensor:
        return _losses(main_output(outputs), labels).sum() / _counted(labels)

    def keep(self, outputs: Any, labels: Tensor) -> Tensor:
        """Return each example's summed loss, and how many of its tokens were guessed right."""
        import torch

        scores = main_output(outputs)
        right = scores.max(dim=2).indices == labels
        return torch.stack([_losses(scores, labels).double().sum(dim=1), right.sum(dim=1)], dim=1)

    def metrics(self, outputs: Tensor, labels: Tensor) -> dict[str, float]:
        loss, accuracy = outputs.sum(dim=0) / _counted(labels)
        return {"perplexity": float(loss.exp()), "loss": float(loss), "accuracy": float(accuracy)}

    def quality(self, metrics: Mapping[str, float]) -> float:
        """1 / perplexity would also do, but is nearly 0 for any model of a large vocabulary."""
        return 1 / (1 + metrics["loss"])

    def check_model(self, model: nn.Module, inputs: Tensor, labels: Tensor, classes: int) -> None:
        """Raise ValueError unless the model scores every token, from earlier tokens alone."""
        import torch

        def scores_for(tokens: Tensor) -> Tensor:
            with randomness.seeded(0):
                return main_output(model(tokens.clone()))

        _require_next_tokens(inputs, labels)
        scores = scores_for(inputs)
        if scores.ndim != 3 or scores.shape[:2] != inputs.shape or scores.shape[2] < classes:
            raise ValueError(
                f"it must return scores of the shape {(*inputs.shape, classes)}, one for each "
                f"position and token, as lstm and lora do, not {tuple(scores.shape)}"
            )
        changed = inputs.clone()
        changed[:, -1] = inputs[:, -1] == 0
        if not torch.allclose(scores_for(changed)[:, :-1], scores[:, :-1], rtol=1e-4, atol=1e-4):
            raise ValueError(
                "its scores depend on later tokens, so it could copy the answer; "
                "give it a causal mask, or one direction"
            )


def _require_next_tokens(inputs: Tensor, labels: Tensor) -> None:
    """Users of transformers give the inputs as labels, since it shifts them by itself."""
    counted = labels != PADDING
    given = labels[counted]
    if labels.shape != inputs.shape or (
        len(set(given.tolist())) > 1 and given.equal(inputs[counted])
    ):
        raise InputError(
            "data.dataset: each label must be the token that follows its input; take "
            "tokens[:, :-1] as the inputs and tokens[:, 1:] as the labels"
        )


def _losses(scores: Tensor, labels: Tensor) -> Tensor:
    """Return the cross entropy at each position, which is 0 for padding."""
    from torch.nn.functional import cross_entropy

    flat = scores.flatten(end_dim=1), labels.flatten()
    return cross_entropy(*flat, ignore_index=PADDING, reduction="none").view_as(labels)


def _counted(labels: Tensor) -> int:
    return max(int((labels != PADDING).sum()), 1)
