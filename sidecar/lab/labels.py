"""Reads a file of `name,skill` labels, as typed by hand or saved by a spreadsheet."""

import math
import re
from pathlib import Path

from sidecar.errors import SidecarError
from sidecar.typed_files import read_table

_COLUMNS = (["name"], ["skill"])
_NUMBER = re.compile(r"[-+]?([0-9]+[.,]?[0-9]*|[.,][0-9]+)([eE][-+]?[0-9]{1,2})?")
_GROUPED = re.compile(r"[-+]?[1-9][0-9]{0,2},[0-9]{3}")
_GROUPED_BY_POINT = re.compile(r"[-+]?[1-9][0-9]{0,2}\.[0-9]{3}")
_HUNDREDS = re.compile(r"[0-9]{3}")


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
    numbers = [entry for entries in written.values() for entry in entries]
    _check_commas(path, numbers)
    _check_points(path, numbers)
    labels = {}
    for name, entries in written.items():
        labels[name] = _number(path, *entries[0])
        for line, skill in entries[1:]:
            if _number(path, line, skill) != labels[name]:
                raise SidecarError(f"{path}, line {line}: {name!r} has another skill on line {entries[0][0]}")
    for name, skill_value in labels.items():
        if name.lower() in ("total", "sum") and math.isclose(2 * skill_value, sum(labels.values())):
            raise SidecarError(
                f"{path}, line {written[name][0][0]}: {name!r} adds up the others; remove the row"
            )
    return labels


def _check_points(path: Path, entries: list[tuple[int, str]]) -> None:
    """1.500 may be fifteen hundred where it stands beside 950 or 12,5."""
    with_points = [(line, skill) for line, skill in entries if "." in skill]
    is_doubtful = any("," in skill or _HUNDREDS.fullmatch(skill) for _, skill in entries)
    if is_doubtful and with_points and all(_GROUPED_BY_POINT.fullmatch(skill) for _, skill in with_points):
        line, skill = with_points[0]
        plain = skill.replace(".", "")
        raise SidecarError(f"{path}, line {line}: {skill!r} is ambiguous; write {plain} or {skill}0")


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
