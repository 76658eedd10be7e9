"""The data set `text`: windows of tokens, in which each position's label is the next token.

Windows do not overlap, so every token is a label once. The end of each owner's text is held out.
"""

from collections.abc import Mapping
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


class Text:
    def __init__(
        self,
        length: Annotated[int, Field(ge=2, le=2**15)] = 80,
        tokenizer: Annotated[str, Field(min_length=1)] = OF_THE_MODEL,
        test_share: Annotated[float, Field(gt=0, lt=1)] = 0.1,
        speakers: bool | None = None,
    ) -> None:
        self._length = length
        self._tokenizer = None if tokenizer in (CHARACTERS, OF_THE_MODEL) else tokenizer
        self._test_share = test_share
        self._speakers = speakers

    def load(self, path: Path | None) -> Dataset:
        if not path:
            raise InputError("data.dataset: text needs a file or a folder of files as data.path")
        texts = texts_by_owner(path, self._speakers)
        characters = "" if self._tokenizer else "".join(sorted({"\n"}.union(*texts.values())))
        encoding = TextEncoding(self._length, characters, self._tokenizer)
        train, test = self._hold_out({name: encoding.tokens(text) for name, text in texts.items()})
        if not test:
            raise InputError(
                f"data.path: {path} has too little text to hold any out; take more, or lower "
                f"data.dataset.length from {self._length}"
            )
        return Dataset(_examples(train, encoding), _examples(test, encoding), encoder=encoding)

    def _hold_out(self, texts: Mapping[str, Tokens]) -> tuple[dict[str, Tokens], dict[str, Tokens]]:
        """Hold out whole windows. What one owner's share lacks of a window passes to the next."""
        train, test = {}, {}
        owed = 0.5  # windows; it starts here so that their number is rounded to the nearest
        for name, tokens in texts.items():
            owed += self._test_share * len(tokens) / self._length
            windows = min(int(owed), max(len(tokens) - 1, 0) // self._length)
            owed -= windows
            train[name], held_out = np.split(tokens, [len(tokens) - windows * self._length])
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
