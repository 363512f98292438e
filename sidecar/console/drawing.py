"""The board as a picture that fits the terminal. Strings reach rich only as `Text`, so none is markup."""

from collections.abc import Iterator
from textwrap import wrap

from rich.console import Group, RenderableType
from rich.table import Column, Table
from rich.text import Text

from sidecar.console import wording
from sidecar.console.board import Board, PlayerRow, ServerBoard, sides
from sidecar.console.text import printable
from sidecar.messages import Alert, MatchSummary

_TIER_STYLES = {"novice": "", "intermediate": "cyan", "skilled": "green", "expert": "bold green"}
_SIDE_STYLES = ("magenta", "yellow", "cyan", "green")  # not red and blue: these are not the game's teams
_LIKELY = 0.5
_WIDEST = 100
_FRAME_LINES = 4  # heading, last match, the title of the alerts, and a gap
_SMALLEST_PANEL = 9
_REASON_LINES = 3


def draw(board: Board, advice: str | None, width: int, height: int) -> RenderableType:
    parts: list[RenderableType] = []
    if advice:
        parts += [Text(advice, "yellow"), Text()]
        height -= len(advice) // width + 3
    ranked = sorted(board.servers.items(), key=lambda each: (not each[1].online, not each[1].match, each[0]))
    panels = len(ranked)
    if panels * _SMALLEST_PANEL > height:  # the rest get a line each
        panels = max(1, (height - len(ranked) - 1) // (_SMALLEST_PANEL - 1))
    rest = [_heading(*each) for each in ranked[panels:]]
    if rest:
        rest.insert(0, _line("See one of these with --server NAME:", "dim"))
    for title, server in ranked[:panels]:
        parts += _panel(title, server, min(width, _WIDEST), (height - len(rest)) // panels)
    return Group(*parts, *rest)


def _panel(title: str, server: ServerBoard, width: int, height: int) -> Iterator[RenderableType]:
    rows, alerts = server.rows(), server.alerts()
    room = max(height - _FRAME_LINES, 5)
    # Alerts get what the players leave, and at least a third.
    shown = _newest(alerts, width, max(room - max(len(rows), 1) - 1, room // 3, 2))
    yield _heading(title, server)
    if rows:
        yield from _players(rows, width, room - sum(map(len, shown)))
    elif server.online is False:
        yield _line("Its daemon has stopped. Start it with `sidecar run`.", "dim")
    else:
        yield _line("Waiting for people to play. Bots count only with analysis.include_bots.", "dim")
    if server.last_match:
        yield _last_match(server.last_match, width)
    if server.inbox_problem:
        yield _line(f"Earlier alerts are unknown: {printable(server.inbox_problem)}", "yellow")
    elif not alerts:
        yield _line("No alerts." if server.online else "No alerts heard.", "dim")
    else:
        yield _line("Alerts" + (f" (newest {len(shown)})" if len(shown) < len(alerts) else ""), "bold")
    for lines in shown:
        yield from lines
    yield Text()


def _heading(title: str, server: ServerBoard) -> Text:
    heading = _line("")
    heading.append(f"{printable(title)}  ", "bold")
    states = {True: ("online", "green"), False: ("offline", "red"), None: ("status unknown", "yellow")}
    heading.append(*states[server.online])
    if server.match is not None:
        phase = "match ended at" if server.ended else "in play" if server.online else "last heard at"
        heading.append(f"  {phase} {wording.clock(server.t)}")
    if server.teams and (groups := sides(server.teams)):
        heading.append(f"  {len(groups)} sides inferred ({wording.chance(server.teams.confidence)})")
    return heading


def _players(rows: list[PlayerRow], width: int, height: int) -> Iterator[RenderableType]:
    table = Table(
        Column("Player", ratio=1, no_wrap=True),
        Column("Rating", width=11, justify="right", no_wrap=True),
        Column("Tier", width=12, no_wrap=True),
        Column("Side", width=4, no_wrap=True),
        Column("Plays most like", ratio=1, no_wrap=True),
        Column("p", width=4, justify="right", no_wrap=True),
        box=None,
        pad_edge=False,
        width=width,
        expand=True,
    )
    shown = rows if len(rows) < height else rows[: max(1, height - 2)]
    for row in shown:
        table.add_row(*_cells(row))
    yield table
    if len(shown) < len(rows):
        yield _line(f"and {len(rows) - len(shown)} more; a taller window shows them", "dim")


def _cells(row: PlayerRow) -> Iterator[Text]:
    yield Text(wording.name(row.player))
    if row.skill:
        yield from (Text(wording.rating(row.skill)), Text(row.skill.tier, _TIER_STYLES[row.skill.tier]))
    else:
        yield from (Text("-", "dim"), Text())
    if row.side is None:
        yield Text()
    else:
        yield Text(chr(ord("A") + row.side % 26), _SIDE_STYLES[row.side % len(_SIDE_STYLES)])
    if row.identity and row.identity.candidates:
        best = row.identity.candidates[0]
        style = "bold" if best.p >= _LIKELY else "dim"
        yield from (Text(wording.name(best), style), Text(wording.chance(best.p), style))
    else:
        yield from (Text("-", "dim"), Text())


def _last_match(summary: MatchSummary, width: int) -> Text:
    """Names fewer players if need be: a score cut short would read as another score."""
    lines = [_line(f"Last match: {wording.result(summary, podium)}") for podium in (3, 2, 1)]
    return next((line for line in lines if line.cell_len <= width), lines[-1])


def _newest(alerts: list[Alert], width: int, height: int) -> list[list[Text]]:
    """The lines of as many as fit."""
    shown: list[list[Text]] = []
    for alert in alerts:
        if height < 2:
            break
        lines = list(_alert(alert, width, min(_REASON_LINES, height - 1)))
        shown.append(lines)
        height -= len(lines)
    return shown


def _alert(alert: Alert, width: int, reason_lines: int) -> Iterator[Text]:
    stands = alert.state in {"open", "confirmed"}
    yield _line(f"  {wording.headline(alert)}", "dim" if not stands else "" if alert.backlog else "bold red")
    for line in wrap(printable(alert.reason), max(width - 4, 20), max_lines=reason_lines, placeholder=" …"):
        yield _line(f"    {line}", "" if stands else "dim")


def _line(text: str, style: str = "") -> Text:
    return Text(text, style, no_wrap=True, overflow="ellipsis")
