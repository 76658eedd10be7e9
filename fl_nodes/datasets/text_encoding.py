"""From strings to tokens and back. A token is a character, or one of a pretrained tokenizer's."""

import functools
import re
import unicodedata
from collections.abc import Iterable
from typing import Any

import numpy as np
from msgspec import Struct
from numpy.typing import NDArray

from fl_nodes import hugging_face
from flowbid_core.errors import InputError

Tokens = NDArray[np.int32]

# A tokenizer needs hundreds of bytes for each character. The end of a line splits no token.
_PIECE = re.compile(r".{1,50000}(?:.{0,50000}?\S(?=\n)|)", re.DOTALL)


class TextEncoding(Struct, frozen=True, tag="text"):
    """A model sees `length` tokens at a time.

    `tokenizer` is a Hugging Face model's name or folder. Without one, a token is a place in
    `characters`, which are sorted.
    """

    length: int
    characters: str = ""
    tokenizer: str | None = None

    @property
    def size(self) -> int:
        """How many tokens there are."""
        return len(_load(self.tokenizer) if self.tokenizer else self.characters)

    @property
    def prefix(self) -> list[int]:
        """The token with which the tokenizer begins every input, if it has one, as Llama's does."""
        if not self.tokenizer:
            return []
        tokenizer = _load(self.tokenizer)
        return [token for token in tokenizer.encode("a")[:1] if token == tokenizer.bos_token_id]

    def tokens(self, text: str) -> Tokens:
        text = normalised(text)
        if self.tokenizer:
            encode = _load(self.tokenizer).encode
            pieces = _PIECE.findall(text)
            tokens = (x for p in pieces for x in encode(p, add_special_tokens=False, verbose=False))
            return np.fromiter(tokens, np.int32)
        if unknown := set(text).difference(self.characters):
            raise InputError(f"the model was not trained on the character {min(unknown)!r}")
        return np.searchsorted(_code_points(self.characters), _code_points(text)).astype(np.int32)

    def text(self, tokens: Iterable[int]) -> str:
        if self.tokenizer:
            return str(_load(self.tokenizer).decode([int(token) for token in tokens]))
        return "".join(self.characters[token] for token in tokens)

    def prompt(self, text: str) -> Tokens:
        """Return the input from whose last position a model guesses what follows `text`."""
        prefix = self.prefix
        tokens = self.tokens(text or "\n")
        return np.array([*prefix, *tokens[max(len(tokens) + len(prefix) - self.length, 0) :]])


def normalised(text: str) -> str:
    """Return the same for a text, whichever system or editor has saved it."""
    return unicodedata.normalize("NFC", text.replace("\r\n", "\n").replace("\r", "\n"))


def _code_points(text: str) -> NDArray[np.uint32]:
    return np.frombuffer(text.encode("utf-32-le"), "<u4")


@functools.cache
def _load(name: str) -> Any:
    return hugging_face.tokenizer(name)
