"""Loading from Hugging Face's hub or from a folder: no remote code, no pickles, no threads."""

import contextlib
import importlib.util
import os
from collections.abc import Callable
from pathlib import Path
from typing import Any, cast

from flowbid_core.errors import InputError
from flowbid_core.reading.files import expanded

_ENVIRONMENT = {
    # A fork may follow, and must find no other thread.
    "TOKENIZERS_PARALLELISM": "false",
    "HF_DEACTIVATE_ASYNC_LOAD": "1",
    # Or even a load from the cache would send a request.
    "HF_HUB_DISABLE_TELEMETRY": "1",
    # Or a model with only pickles would be sent to a service that converts it.
    "DISABLE_SAFETENSORS_CONVERSION": "1",
}


def located(name: str, start: Path = Path()) -> str:
    """Return the full path of a model's or a tokenizer's folder, and any other name as it is."""
    folder = start / expanded(name)
    is_folder = any(os.path.isfile(folder / f"{x}config.json") for x in ("", "tokenizer_"))
    return os.path.realpath(folder) if is_folder else name


def require(key: str, *packages: str) -> None:
    """Refuse the setting `key` unless these are installed."""
    if missing := [name for name in packages if not importlib.util.find_spec(name)]:
        raise InputError(
            f"{key}: this needs {' and '.join(missing)}; in flowbid's folder, run "
            "`pip install '.[lora]'`"
        )


def tokenizer(name: str) -> Any:
    return _load("data.dataset.tokenizer", name, _tokenizer)


def language_model(name: str) -> Any:
    return _load("training.model.base", name, _language_model)


def _load(key: str, name: str, load: Callable[..., Any]) -> Any:
    """The cache comes first, so that a run neither waits for the hub nor gets another revision."""
    require(key, "transformers")
    if name.startswith(("/", ".", "~")) and not os.path.isdir(name):
        raise InputError(f"{key}: {name} is no folder with a config.json")
    os.environ.update(_ENVIRONMENT)
    from transformers import logging

    logging.disable_progress_bar()  # type: ignore[no-untyped-call]
    try:
        with contextlib.suppress(OSError):
            return load(name, trust_remote_code=False, local_files_only=True)
        return load(name, trust_remote_code=False)
    except (OSError, ValueError) as error:
        raise InputError(f"{key}: cannot load {name}: {error}") from None


def _tokenizer(name: str, **options: Any) -> Any:
    from transformers import AutoTokenizer

    loaded = AutoTokenizer.from_pretrained(name, **options)
    if len(loaded) <= len(loaded.all_special_ids):  # which is all that missing files lead to
        raise OSError("it has no tokenizer's files")
    return loaded


def _language_model(name: str, **options: Any) -> Any:
    from transformers import AutoConfig, AutoModelForCausalLM, PreTrainedModel

    if os.path.isfile(Path(name, "adapter_config.json")):
        raise ValueError("it is an adapter, and not a whole model")
    config = AutoConfig.from_pretrained(name, **options)
    if getattr(config, "transformers_weights", "").endswith(".bin"):  # it beats use_safetensors
        raise ValueError("its weights are pickles, which can run code")
    loaded = AutoModelForCausalLM.from_pretrained(
        name,
        dtype="float32",
        use_safetensors=True,
        output_loading_info=True,
        adapter_kwargs={"local_files_only": True},  # or it asks the hub, whatever is in the cache
        **options,
    )
    model, report = cast(tuple[PreTrainedModel, dict[str, Any]], loaded)
    if missing := sorted(report["missing_keys"]):
        raise ValueError(f"it lacks {missing[0]}, which a causal language model has")
    return model
