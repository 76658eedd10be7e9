"""How flowbid draws a table, wherever it is shown."""

from collections.abc import Iterable, Sequence

from rich import box
from rich.console import Console, RenderableType
from rich.table import Table


def console(**options: object) -> Console:
    """Return a console on which text stays text, and which does not fold lines in a pipe."""
    made = Console(markup=False, emoji=False, highlight=False, **options)  # type: ignore[arg-type]
    if not made.is_terminal:
        made.width = 160
    return made


def rendered(made: RenderableType) -> str:
    """Return a table as the console would show it, under an empty line."""
    terminal = console()
    with terminal.capture() as text:
        terminal.print("", made)
    return text.get().rstrip()


def table(
    title: str, columns: str | Sequence[str], rows: Iterable[Sequence[object]], words: str = ""
) -> Table:
    """Make a table of `columns`, listed or parted by `|`. Those also in `words` align left."""
    made = Table(
        title=title,
        title_justify="left",
        title_style="bold",
        box=box.SIMPLE_HEAD,
        show_edge=False,
        collapse_padding=True,
        pad_edge=False,
        min_width=len(title),
    )
    for column in columns.split("|") if isinstance(columns, str) else columns:
        made.add_column(
            column, justify="left" if column in words.split("|") else "right", overflow="fold"
        )
    for row in rows:
        made.add_row(*("-" if cell is None else str(cell) for cell in row))
    return made


def figure(value: float | None, style: str) -> str | None:
    return None if value is None else format(value, style)
