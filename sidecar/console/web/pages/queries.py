"""Reads a page's query. A value that makes no sense gives way to the default."""

from collections.abc import Collection
from dataclasses import dataclass

from aiohttp import web

from sidecar.console.text import printable

_LAST_PAGE = 1_000_000
_LONGEST_TEXT = 256


def text(request: web.Request, name: str) -> str:
    return printable(request.query.get(name, "")).strip()[:_LONGEST_TEXT]


def choice(request: web.Request, name: str, choices: Collection[str], default: str = "") -> str:
    given = request.query.get(name, default)
    return given if given in choices else default


@dataclass(frozen=True, slots=True)
class Paging:
    number: int
    size: int

    @property
    def offset(self) -> int:
        return (self.number - 1) * self.size


def paging(request: web.Request, size: int) -> Paging:
    given = text(request, "page")
    return Paging(min(max(int(given), 1), _LAST_PAGE) if given.isdecimal() else 1, size)
