"""Reads a list of banned ids, as a person typed it or a spreadsheet saved it."""

import re
from collections.abc import Iterator
from pathlib import Path

from sidecar.api.naming import spelled_id
from sidecar.errors import SidecarError
from sidecar.messages import MAX_NOTE, why_too_long
from sidecar.typed_files import SPREADSHEET, NoHeaderError, read_table, read_typed_text

# Best first: beside a `guid`, an `id` is the row's number.
_ID_COLUMNS = ("guid", "steamid", "steamid64", "account", "playerid", "id")
_NOTE_COLUMNS = ("note", "notes", "reason", "comment")
_WORD = re.compile(r"""[^\s,;|"'#]+""")
_COMMENT = ("#", "//")
_BAN_COMMAND = re.compile(r"^banid\s+[0-9.]+\s+", re.IGNORECASE)
_ROUNDED = re.compile(r"[0-9][.,][0-9]+e\+?[0-9]+", re.IGNORECASE)


def read_bans(path: Path) -> dict[str, str]:
    """Each player's id and note. One bad line refuses the file, so that no ban is lost unnoticed."""
    bans: dict[str, str] = {}
    for line, given, note in _entries(path):
        player = spelled_id(given.lstrip("'"))
        if player is None:
            raise SidecarError(f"{path}, line {line}: {_why_no_id(given)}")
        if len(text := " ".join(note.split())) > MAX_NOTE:
            raise SidecarError(f"{path}, line {line}: {why_too_long(text)}")
        bans[player] = bans.get(player) or text
    if not bans:
        raise SidecarError(f"{path} holds no ids")
    return bans


def _entries(path: Path) -> Iterator[tuple[int, str, str]]:
    """Each line's number, id and note. A file with no header above its first id is a bare list."""
    try:
        rows = read_table(path, [_ID_COLUMNS], [_NOTE_COLUMNS], _starts_with_id)
    except NoHeaderError:
        return _bare_list(read_typed_text(path, SPREADSHEET).split("\n"))
    return ((line, given, note) for line, (given, note) in rows if not given.startswith(_COMMENT))


def _starts_with_id(line: str) -> bool:
    return any(map(spelled_id, _WORD.findall(line)[:1]))


def _bare_list(lines: list[str]) -> Iterator[tuple[int, str, str]]:
    for number, line in enumerate(lines, 1):
        text = _BAN_COMMAND.sub("", line.strip())
        words = list(_WORD.finditer(text))
        if not words or text.lstrip('"').startswith(_COMMENT):
            continue
        if rounded := _ROUNDED.match(text):
            yield number, rounded[0], ""
        # A line may hold several ids, but a number in a note, such as a date, is not one of them.
        ids = words[:1]
        for word in words[1:]:
            if not spelled_id(word[0]) or (word[0].isdigit() and len(word[0]) < len(ids[0][0]) - 1):
                break
            ids.append(word)
        note = text[ids[-1].end() :].lstrip(" \t\xa0,;|\"'#/-").rstrip(' \t,;|"')
        yield from ((number, each[0], note) for each in ids)


def _why_no_id(given: str) -> str:
    if not given:
        return "the id is missing"
    if _ROUNDED.fullmatch(given):
        return f"a spreadsheet has rounded this id to {given}: format the column as text and enter it again"
    return (
        f"{given[:80]!r} is no GUID or SteamID; start a comment with #, "
        "or give the ids' column the header guid or steamid"
    )
