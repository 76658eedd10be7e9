"""The built-in language models. A user's function could do all of this."""

import warnings
from typing import TYPE_CHECKING, Annotated

from pydantic import Field, PositiveInt

from fl_nodes import hugging_face
from flowbid_core.errors import InputError, suggest
from flowbid_core.settings import Several

if TYPE_CHECKING:
    from torch import nn

_ALL_LINEAR = "all-linear"
_TOKENS_AT_ONCE = 64  # each takes over a megabyte in training, even in a small model


def lstm(
    shape: tuple[int, ...],
    classes: int,
    embedding: PositiveInt = 8,
    hidden: PositiveInt = 256,
    layers: PositiveInt = 2,
) -> nn.Module:
    """By default it has the sizes that LEAF (Caldas et al. 2018) uses for Shakespeare."""
    from fl_nodes.training.lstm import Lstm

    _require_rows("lstm", shape)
    return Lstm(classes, embedding, hidden, layers)


def lora(
    shape: tuple[int, ...],
    base: Annotated[str, Field(min_length=1)],
    rank: PositiveInt = 8,
    alpha: PositiveInt = 16,
    modules: Several[str] | None = None,
    dropout: Annotated[float, Field(ge=0, lt=1)] = 0.0,
    micro_batch: PositiveInt | None = None,
) -> nn.Module:
    """Low-rank adapters (Hu et al. 2021) on `base`, which is a name on the hub or a folder."""
    _require_rows("lora", shape)
    hugging_face.require("training.model", "transformers", "peft")
    model = hugging_face.language_model(base)
    from peft import LoraConfig

    from fl_nodes.training.adapted import Adapted

    longest = getattr(model.config, "max_position_embeddings", shape[0])
    if shape[0] > longest:
        raise InputError(f"data.dataset.length: {base} takes at most {longest:,} tokens")
    model.config.use_cache = False  # which only generating text needs
    config = LoraConfig(
        task_type="CAUSAL_LM",
        base_model_name_or_path=base,
        r=rank,
        lora_alpha=alpha,
        lora_dropout=dropout,
        target_modules=_targets(model, modules) if modules else None,
    )
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "fan_in_fan_out")  # which peft then sets by itself
        return Adapted(model, config, micro_batch or max(_TOKENS_AT_ONCE // shape[0], 1))


def _require_rows(name: str, shape: tuple[int, ...]) -> None:
    if len(shape) != 1:
        raise InputError(
            f"training.model: {name} takes rows of tokens, as the data set text has, and this "
            f"data's shape is {shape}"
        )


def _targets(model: nn.Module, modules: tuple[str, ...]) -> list[str] | str:
    """peft passes over a misspelt name in silence, if another one matches."""
    if modules == (_ALL_LINEAR,):
        return _ALL_LINEAR
    paths = [path for path, module in model.named_modules() if hasattr(module, "weight")]
    for name in modules:
        if not any(f".{path}".endswith(f".{name}") for path in paths):
            hint = suggest(name, [_ALL_LINEAR, *(path.rpartition(".")[2] for path in paths)])
            raise InputError(f"training.model.modules: no layer is called {name!r}; {hint}")
    return list(modules)
