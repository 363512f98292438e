"""The page that `replay --html` writes: one file, which runs nothing and fetches nothing."""

from base64 import b64encode
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from hashlib import sha256
from importlib.resources import files

from markupsafe import Markup

from sidecar.answers import MATCHES_TO_RANK
from sidecar.console.web.charts.evidence import evidence
from sidecar.console.web.charts.ratings import NEWCOMER, RatingPoint, curve, scale_for
from sidecar.console.web.templating import templates
from sidecar.messages import Alert, Player, Teams

ALERTS_DRAWN = 20
ALERTS_LISTED = 100
_STYLES = ("console.css", "charts.css", "report.css")


@dataclass(frozen=True, slots=True)
class Log:
    name: str
    parser: str | None
    lines: int
    unknown: int
    skipped: int


@dataclass(frozen=True, slots=True)
class ReportRow:
    """A match. `number` counts those read, and `date` is None if the log gives none."""

    number: int
    map: str
    date: float | None


@dataclass(frozen=True, slots=True)
class Ranked:
    """`history` is oldest first, and ends in the present rating."""

    player: Player
    tier: str
    kills: int
    deaths: int
    history: Sequence[RatingPoint]


@dataclass(frozen=True, slots=True)
class ReportBoard:
    """The best of the `rated` players of one game and kind of mode."""

    game: str
    mode_kind: str
    rated: int
    best: Sequence[Ranked]


@dataclass(frozen=True, slots=True)
class Report:
    """`alerts` are the open ones, likeliest first. `matches` and `with_sides` are by whether there are teams.

    `judged` counts the players who were analysed. `thin` says that they had too few matches to say much.
    """

    logs: Sequence[Log]
    games: Sequence[str]
    dates: tuple[float, float] | None
    played_s: float
    repeats: int
    judged: int
    thin: bool
    analyses: Sequence[str]
    alerts: Sequence[tuple[Alert, ReportRow | None]]
    duplicates: Sequence[Alert]
    """The plain ones, which are not among the `alerts`."""
    watched: Mapping[str, str]
    renamed: Mapping[str, Sequence[tuple[Player, Player]]]
    """By case, those who have changed their name since: as they are now, and as its reason has them."""
    boards: Sequence[ReportBoard]
    maps: Counter[str]
    modes: Counter[str]
    matches: Counter[bool]
    with_sides: Counter[bool]
    hidden_sides: Sequence[tuple[ReportRow, Teams]]
    limits: Sequence[tuple[str, str]]
    kept: bool
    version: str


def render(report: Report) -> str:
    static = files("sidecar.console.web") / "static"
    styles = "\n".join((static / name).read_text(encoding="utf-8") for name in _STYLES)
    drawn, others = _choose(report.alerts)
    return templates.get_template("report/page.html").render(
        report=report,
        styles=Markup(styles),
        styles_hash=b64encode(sha256(styles.encode()).digest()).decode(),
        icon=f"data:image/svg+xml;base64,{b64encode((static / 'icon.svg').read_bytes()).decode()}",
        drawn=drawn,
        listed=others[:ALERTS_LISTED],
        duplicates=report.duplicates[:ALERTS_LISTED],
        newcomer=NEWCOMER,
        matches_to_rank=MATCHES_TO_RANK,
        evidence=evidence,
        curve=curve,
        scale_for=scale_for,
    )


def _choose(
    alerts: Sequence[tuple[Alert, ReportRow | None]],
) -> tuple[list[tuple[Alert, ReportRow | None]], list[Alert]]:
    """Those to draw, and the rest. The kinds take turns, so that many of one cannot hide another."""
    seen: Counter[str] = Counter()
    turns = []
    for at, (alert, _) in enumerate(alerts):
        seen[alert.kind] += 1
        turns.append((seen[alert.kind], at))
    chosen = {at for _, at in sorted(turns)[:ALERTS_DRAWN]}
    others = [alert for at, (alert, _) in enumerate(alerts) if at not in chosen]
    return [alerts[at] for at in sorted(chosen)], others
