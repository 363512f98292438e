"""Reads a file of `name,skill` labels, as typed by hand or saved by a spreadsheet."""

import re
from pathlib import Path

from sidecar.errors import SidecarError
from sidecar.settings.tables import read_table

_COLUMNS = ("name", "skill")
_NUMBER = re.compile(r"[-+]?([0-9]+[.,]?[0-9]*|[.,][0-9]+)([eE][-+]?[0-9]{1,2})?")
_GROUPED = re.compile(r"[-+]?[1-9][0-9]{0,2},[0-9]{3}")


def read_labels(path: Path) -> dict[str, float]:
    """Each name's skill. A name with an empty skill has no label."""
    written: dict[str, list[tuple[int, str]]] = {}
    for line, (name, skill) in read_table(path, _COLUMNS):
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
