"""Reads a file of `name,skill` labels, as typed by hand or saved by a spreadsheet."""

import codecs
import csv
import io
import re
from collections.abc import Iterator
from pathlib import Path

from sidecar.errors import SidecarError

_DELIMITERS = ",;\t|"
_COLUMNS = ("name", "skill")
_NUMBER = re.compile(r"[-+]?([0-9]+[.,]?[0-9]*|[.,][0-9]+)([eE][-+]?[0-9]{1,2})?")
_GROUPED = re.compile(r"[-+]?[1-9][0-9]{0,2},[0-9]{3}")


def read_labels(path: Path) -> dict[str, float]:
    """Each name's skill. A name with an empty skill has no label."""
    written: dict[str, list[tuple[int, str]]] = {}
    for line, name, skill in _rows(path, _text(path)):
        if skill and not name:
            raise SidecarError(f"{path}, line {line}: a skill of {skill!r} has no name")
        if skill:
            written.setdefault(name, []).append((line, skill))
    if not written:
        raise SidecarError(f"{path} has no labels below its header")
    _check_commas(path, [entry for entries in written.values() for entry in entries])
    labels = {}
    for name, entries in written.items():
        labels[name] = _number(path, *entries[0])
        for line, skill in entries[1:]:
            if _number(path, line, skill) != labels[name]:
                raise SidecarError(f"{path}, line {line}: {name!r} has another skill on line {entries[0][0]}")
    return labels


def _text(path: Path) -> str:
    try:
        data = path.read_bytes()
    except OSError as error:
        raise SidecarError(f"cannot read {path}: {error.strerror}") from error
    if data.startswith((b"PK\x03\x04", b"\xd0\xcf\x11\xe0")):
        raise SidecarError(f"{path} is a workbook: save it as CSV")
    if data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        return data.decode("utf-16", "replace")
    try:
        return data.decode("utf-8-sig")
    except UnicodeDecodeError:
        return data.decode("cp1252", "replace")


def _rows(path: Path, text: str) -> Iterator[tuple[int, str, str]]:
    """The line number, name and skill of each row. The header says which delimiter the file uses."""
    for delimiter in _DELIMITERS:
        reader = csv.reader(io.StringIO(text, newline=""), delimiter=delimiter, skipinitialspace=True)
        rows = ([cell.strip() for cell in row] for row in reader)
        try:
            headers = ([cell.lower() for cell in row] for row in rows)
            header = next((row for row in headers if set(_COLUMNS) <= set(row)), None)
            if header is None:
                continue
            for row in rows:
                if any(row[len(header) :]):
                    raise SidecarError(
                        f"{path}, line {reader.line_num}: more cells than the header has; "
                        f"put quotes round a value that holds {delimiter!r}"
                    )
                cells = dict(zip(header, row, strict=False))
                name, skill = (cells.get(column, "") for column in _COLUMNS)
                if (name.lower(), skill.lower()) != _COLUMNS:
                    yield reader.line_num, name, skill
        except csv.Error as error:
            raise SidecarError(f"{path}, line {reader.line_num}: not CSV: {error}") from error
        return
    raise SidecarError(f"{path} has no header: its first line should be name,skill")


def _check_commas(path: Path, entries: list[tuple[int, str]]) -> None:
    """1,500 is fifteen hundred or one and a half, unless another number shows that commas are decimal."""
    with_commas = [(line, skill) for line, skill in entries if "," in skill]
    if with_commas and all(_GROUPED.fullmatch(skill) for _, skill in with_commas):
        line, skill = with_commas[0]
        plain, decimal = skill.replace(",", ""), skill.replace(",", ".")
        raise SidecarError(f"{path}, line {line}: {skill!r} is ambiguous; write {plain} or {decimal}")


def _number(path: Path, line: int, written: str) -> float:
    text = written.replace("\N{MINUS SIGN}", "-")
    if not _NUMBER.fullmatch(text):
        raise SidecarError(f"{path}, line {line}: the skill {written!r} is not a plain number, such as 12.5")
    return float(text.replace(",", "."))
