"""Reads a table that a person typed or a spreadsheet saved."""

import csv
import io
from collections.abc import Iterator, Sequence
from pathlib import Path

from sidecar.errors import SidecarError
from sidecar.settings.typed_files import read_typed_text

_DELIMITERS = ",;\t|"


def read_table(path: Path, columns: Sequence[str]) -> Iterator[tuple[int, tuple[str, ...]]]:
    """Each row's line number and its cells in `columns`, which are given in lower case.

    The header says which delimiter the file uses. What stands above it, and empty rows, are passed over.
    """
    text = read_typed_text(path, fallback="cp1252")
    for delimiter in _DELIMITERS:
        reader = csv.reader(io.StringIO(text, newline=""), delimiter=delimiter, skipinitialspace=True)
        rows = ([cell.strip() for cell in row] for row in reader)
        try:
            headers = ([cell.lower() for cell in row] for row in rows)
            header = next((row for row in headers if set(columns) <= set(row)), None)
            if header is None:
                continue
            if twice := [column for column in columns if header.count(column) > 1]:
                raise SidecarError(f"{path}, line {reader.line_num}: two columns are called {twice[0]!r}")
            for row in rows:
                if any(row[len(header) :]):
                    raise SidecarError(
                        f"{path}, line {reader.line_num}: more cells than the header has; "
                        f"put quotes round a value that holds {delimiter!r}"
                    )
                named = dict(zip(header, row, strict=False))
                cells = tuple(named.get(column, "") for column in columns)
                if any(cells) and [cell.lower() for cell in cells] != list(columns):
                    yield reader.line_num, cells
        except csv.Error as error:
            raise SidecarError(f"{path}, line {reader.line_num}: not CSV: {error}") from error
        return
    raise SidecarError(f"{path} has no header: its first line should be {','.join(columns)}")
