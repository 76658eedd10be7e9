"""Finding the scores in what a model returns."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from torch import Tensor

_KEYS = "logits", "scores", "out", "output", "outputs", "prediction", "predictions", "pred"


def main_output(outputs: Any) -> Tensor:
    """Return a tensor as it is, a tuple's first item, or a dict's scores, as 32-bit floats."""
    if isinstance(outputs, Mapping):
        keys = list(outputs) if len(outputs) == 1 else [key for key in _KEYS if key in outputs]
        if not keys:
            found = ", ".join(map(str, outputs))
            raise ValueError(f"the model returns {found}; call its scores logits or out")
        return main_output(outputs[keys[0]])
    if isinstance(outputs, tuple | list):
        return main_output(outputs[0])
    if not hasattr(outputs, "float"):
        raise ValueError(f"the model must return a tensor, not {type(outputs).__name__}")
    scores: Tensor = outputs.float()
    return scores
