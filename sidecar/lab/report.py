"""The shares, tables and phrases that every evaluation prints."""

from collections.abc import Iterable
from typing import NamedTuple, Self

from rich import box
from rich.table import Column, Table


class Share(NamedTuple):
    hits: int
    trials: int

    @classmethod
    def of(cls, outcomes: Iterable[bool]) -> Self:
        listed = list(outcomes)
        return cls(sum(listed), len(listed))

    @classmethod
    def pooled(cls, shares: Iterable["Share"]) -> Self:
        listed = list(shares)
        return cls(sum(share.hits for share in listed), sum(share.trials for share in listed))

    @property
    def percent(self) -> float:
        return 100 * self.hits / self.trials

    def __str__(self) -> str:
        return f"{self.percent:.0f}% ({self.hits}/{self.trials})"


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
