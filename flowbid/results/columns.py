"""Columns that a user has named, as metrics and bids' attributes are."""

from collections.abc import Collection, Iterable

from flowbid_core.events import Metric


def column_names(names: Iterable[str], taken: Collection[str], prefix: str) -> list[str]:
    """Return a column for each name. One that is taken gets the prefix before it."""
    own = list(names)
    used = {*taken, *own}
    columns = []
    for name in own:
        column = name
        while name in taken and column in used:
            column = f"{prefix}.{column}"
        used.add(column)
        columns.append(column)
    return columns


def with_metric(fields: Iterable[str], metric: Metric) -> tuple[str, ...]:
    """Return a row's fields as columns, in which `metric` has the metric's own name."""
    fields = tuple(fields)
    (column,) = column_names([metric.name], set(fields) - {"metric"}, "metrics")
    return tuple(column if field == "metric" else field for field in fields)
