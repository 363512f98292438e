"""Players as rows of CSV, in which no nickname can become a formula."""

import csv
import io
import re
import unicodedata
from collections.abc import Iterable, Sequence
from datetime import UTC, datetime

from sidecar.answers import Summary
from sidecar.console.text import printable

_COLUMNS = (
    *("id", "name", "verified", "other_names", "matches", "minutes_played", "first_seen_utc"),
    *("last_seen_utc", "game", "mode_kind", "rating", "sigma", "tier", "watch", "watch_note"),
)
_SIGNS = ("=", "+", "-", "@", "\N{MINUS SIGN}")
# Where a spreadsheet is set to split at one of these, what follows it starts a cell.
_AFTER_SEPARATOR = re.compile(r"(?<=[;,])")


def heading() -> bytes:
    """The byte order mark tells Excel that this is UTF-8."""
    return "\N{BYTE ORDER MARK}".encode() + _lines([_COLUMNS])


def rows(players: Iterable[Summary], *, of_board: bool) -> bytes:
    return _lines(_row(player, of_board) for player in players)


def inert(text: str) -> str:
    """An apostrophe goes before anything that could start a formula."""
    pieces = _AFTER_SEPARATOR.split(printable(text).strip())
    return "".join(f"'{piece}" if _could_compute(piece) else piece for piece in pieces)


def _could_compute(piece: str) -> bool:
    return unicodedata.normalize("NFKC", piece).lstrip(' "').lstrip().startswith(_SIGNS)


def _row(player: Summary, of_board: bool) -> Sequence[object]:
    """The rating is that of their most played game and mode. On a board, so is the count of matches."""
    rated, watch = next(iter(player.ratings), None), player.watch
    return (
        inert(player.id),
        inert(player.name),
        "yes" if player.verified else "no",
        inert(" | ".join(name for name in player.names if name != player.name)),
        rated.matches if rated and of_board else player.matches,
        round(player.played_s / 60),
        *(("", "") if player.undated else (_moment(player.first_seen), _moment(player.last_seen))),
        *(
            (inert(rated.game), inert(rated.mode_kind), rated.rating, rated.sigma, rated.tier)
            if rated
            else [""] * 5
        ),
        *((watch.reason, inert(watch.note)) if watch else ("", "")),
    )


def _moment(unix_time: float | None) -> str:
    return "" if unix_time is None else f"{datetime.fromtimestamp(unix_time, UTC):%Y-%m-%d %H:%M:%S}"


def _lines(cells: Iterable[Sequence[object]]) -> bytes:
    written = io.StringIO()
    csv.writer(written).writerows(cells)
    return written.getvalue().encode()
