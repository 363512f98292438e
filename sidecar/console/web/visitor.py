"""Who is looking at a page."""

from dataclasses import dataclass

from aiohttp import web


@dataclass(frozen=True, slots=True)
class Visitor:
    """`why_not` tells one who cannot decide what would let them. `name` goes in the audit trail."""

    can_decide: bool = False
    why_not: str = "This console can only look."
    name: str = "console"
    signed_in: bool = False


_KEY = web.RequestKey("visitor", Visitor)


def visitor_of(request: web.Request) -> Visitor:
    visitor: Visitor = request.get(_KEY, Visitor())
    return visitor


def admit(request: web.Request, visitor: Visitor) -> None:
    request[_KEY] = visitor
