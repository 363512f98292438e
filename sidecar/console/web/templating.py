"""The templates, and the words and numbers in them. Everything is escaped, and made printable."""

import re
from datetime import UTC, datetime

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup

from sidecar.console import wording
from sidecar.console.text import printable
from sidecar.messages import Alert


def _day(unix_time: float | None) -> str:
    return "never" if unix_time is None else f"{datetime.fromtimestamp(unix_time, UTC):%Y-%m-%d}"


def _moment(unix_time: float) -> str:
    return f"{datetime.fromtimestamp(unix_time, UTC):%Y-%m-%d %H:%M} UTC"


def _span(seconds: float) -> str:
    if seconds < 90:
        return f"{seconds:.0f} s"
    return f"{seconds / 60:.0f} min" if seconds < 5400 else f"{seconds / 3600:,.1f} h"


def _counted(count: float, one: str, many: str | None = None) -> str:
    return f"{count:,.0f} {one if count == 1 else many or one + 's'}"


def _around_names(alert: Alert) -> list[str]:
    """Its reason in pieces, of which every second is a nickname that is not plain ASCII."""
    names = sorted({each.name for each in alert.players if not each.name.isascii()}, key=len, reverse=True)
    return re.split(f"({'|'.join(map(re.escape, names))})", alert.reason) if names else [alert.reason]


def _finalize(value: object) -> object:
    """No bidi mark or control character reaches a page, whichever template forgets them."""
    return printable(value) if isinstance(value, str) and not isinstance(value, Markup) else value


templates = Environment(
    loader=PackageLoader("sidecar.console.web"),
    autoescape=True,
    undefined=StrictUndefined,
    finalize=_finalize,
    trim_blocks=True,
    lstrip_blocks=True,
)
templates.filters.update(
    name=wording.name,
    chance=wording.chance,
    clock=wording.clock,
    day=_day,
    moment=_moment,
    span=_span,
    counted=_counted,
    around_names=_around_names,
)
