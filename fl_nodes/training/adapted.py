"""The built-in model `lora`: peft's own, which also says how many examples it takes at once."""

from typing import Any

from peft import LoraConfig, PeftModelForCausalLM
from torch import nn


class Adapted(PeftModelForCausalLM):
    def __init__(self, base: nn.Module, config: LoraConfig, micro_batch: int) -> None:
        super().__init__(base, config)
        self.micro_batch = micro_batch

    def save_pretrained(self, *arguments: Any, **options: Any) -> None:
        # By default peft asks the hub whether the vocabulary has grown.
        options.setdefault("save_embedding_layers", False)
        super().save_pretrained(*arguments, **options)
