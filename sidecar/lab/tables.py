"""The look that all tables of figures share."""

from rich import box
from rich.table import Column, Table


def too_few(figure: str, wanted: str, found: int, needed: int) -> str:
    return f"{figure}: too few {wanted} ({found}; it takes {needed})."


def new_table(title: str, first: str, *others: str) -> Table:
    columns = [Column(heading, justify="right", no_wrap=True) for heading in others]
    return Table(
        first,
        *columns,
        title=title,
        title_justify="left",
        title_style="bold",
        box=box.SIMPLE_HEAD,
        show_edge=False,
        pad_edge=False,
        collapse_padding=True,
    )
