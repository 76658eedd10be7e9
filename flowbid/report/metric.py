"""How a report names and draws a task's metric."""

import re
from typing import NamedTuple, Self

from flowbid.report import plots
from flowbid.report.plots import Measure
from flowbid_core.events import Metric


class ShownMetric(NamedTuple):
    """`slug` names files, `style` formats a table's cells, and `hint` ends a caption."""

    title: str
    slug: str
    style: str
    hint: str
    on_any_set: Measure
    on_test_set: Measure

    @classmethod
    def of(cls, metric: Metric) -> Self:
        if metric.is_accuracy:
            measures = plots.share("Accuracy"), plots.share("Test accuracy")
            return cls("Accuracy", "accuracy", ".1%", "", *measures)
        letters = re.sub(r"\W+", "-", metric.name).strip("-")[:40]
        return cls(
            title=metric.name,
            slug=f"test-{letters or 'metric'}",  # so that no other chart has the name
            style="",
            hint=f" {metric.better.capitalize()} is better.",
            on_any_set=_measure(metric.name),
            on_test_set=_measure(f"Test {metric.name}"),
        )


def _measure(title: str) -> Measure:
    # Vega-Lite writes a field's title into expressions, and an axis's own title only into text.
    return Measure("Value", ",.5~g", zero=False, axis={"title": title})
