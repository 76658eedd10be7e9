"""The data set `text`: windows of tokens, in which each position's label is the next token.

Windows do not overlap, so every token is a label once. The end of each owner's text is held out.
"""

import functools
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated

import numpy as np
from pydantic import Field

from fl_nodes.datasets.dataset import Dataset, Examples
from fl_nodes.datasets.text_encoding import TextEncoding, Tokens
from fl_nodes.datasets.text_owners import NOBODY, texts_by_owner
from fl_nodes.tasks.language import PADDING
from flowbid_core.errors import InputError

CHARACTERS = "characters"
OF_THE_MODEL = "auto"
_MOST_POSITIONS = 2**26  # with padding, which many short texts can make far more than the tokens


@dataclass(frozen=True)
class Text:
    length: Annotated[int, Field(ge=2, le=2**15)] = 80
    tokenizer: Annotated[str, Field(min_length=1)] = OF_THE_MODEL
    test_share: Annotated[float, Field(gt=0, lt=1)] = 0.1
    speakers: bool | None = None

    def load(self, path: Path | None) -> Dataset:
        if not path:
            raise InputError("data.dataset: text needs a file or a folder of files as data.path")
        return self._load(path, tuple(texts_by_owner(path, self.speakers).items()))

    @functools.lru_cache(1)  # noqa: B019 - a run asks for its data several times
    def _load(self, path: Path, texts: tuple[tuple[str, str], ...]) -> Dataset:
        if self.tokenizer in (CHARACTERS, OF_THE_MODEL):
            characters = {"\n"}.union(*(text for _, text in texts))
            encoding = TextEncoding(self.length, characters="".join(sorted(characters)))
        else:
            encoding = TextEncoding(self.length, tokenizer=self.tokenizer)
        train, test = self._hold_out({name: encoding.tokens(text) for name, text in texts})
        if not test:
            raise InputError(
                f"data.path: {path} has too little text to hold any out; take more, or lower "
                f"data.dataset.length from {self.length}"
            )
        return Dataset(_examples(train, encoding), _examples(test, encoding), encoder=encoding)

    def _hold_out(self, texts: Mapping[str, Tokens]) -> tuple[dict[str, Tokens], dict[str, Tokens]]:
        """Hold out whole windows. What one owner's share lacks of a window passes to the next."""
        train, test = {}, {}
        owed = 0.5  # windows; it starts here so that their number is rounded to the nearest
        for name, tokens in texts.items():
            owed += self.test_share * len(tokens) / self.length
            windows = min(int(owed), max(len(tokens) - 1, 0) // self.length)
            owed -= windows
            train[name], held_out = np.split(tokens, [len(tokens) - windows * self.length])
            if windows:
                test[name] = held_out
        return train, test


def _examples(texts: Mapping[str, Tokens], encoding: TextEncoding) -> Examples:
    length = encoding.length
    counts = [-(-len(tokens) // length) for tokens in texts.values()]
    if sum(counts) * length > _MOST_POSITIONS:
        raise InputError(
            f"data.dataset.length: {sum(counts):,} windows of {length:,} are over the limit of "
            f"{_MOST_POSITIONS:,} positions"
        )
    # A text begins after a line break. As padding, one is never seen from an earlier position.
    line_break = encoding.tokens("\n")  # of which a tokenizer may make no token, or several
    inputs = np.full((sum(counts), length), line_break[-1] if len(line_break) else 0, np.int32)
    labels = np.full((sum(counts), length), PADDING, np.int32)
    first = 0
    for tokens, count in zip(texts.values(), counts, strict=True):
        labels.ravel()[first : first + len(tokens)] = tokens
        inputs.ravel()[first + 1 : first + len(tokens)] = tokens[:-1]
        first += count * length
    if prefix := encoding.prefix:
        inputs[:, :1] = prefix
    return Examples(inputs, labels, None if NOBODY in texts else np.repeat(list(texts), counts))
