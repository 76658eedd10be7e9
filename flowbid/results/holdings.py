"""What each owner really held, which no bid or listing need say."""

import json
from collections.abc import Iterator
from typing import NamedTuple

from flowbid_core.events import DataDealt


class HoldingRow(NamedTuple):
    """`class_mix` is JSON. A column for each class would mostly be empty where there are many."""

    owner: str
    group: str
    client: str | None
    samples: int
    label_noise: float | None
    class_mix: str | None


def holding_rows(dealt: DataDealt) -> Iterator[HoldingRow]:
    for owner, own in dealt.owners.items():
        mix = {
            dealt.class_names[number]: float(f"{count / own.samples:.4g}")
            for number, count in zip(own.classes, own.counts, strict=True)
        }
        text = json.dumps(mix, ensure_ascii=False, separators=(",", ":")) if mix else None
        yield HoldingRow(owner, own.group, own.client, own.samples, own.noise, text)
