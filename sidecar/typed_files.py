"""Reads a table that a person typed or a spreadsheet saved."""

import codecs
import csv
import io
from collections.abc import Iterator, Sequence
from pathlib import Path

from sidecar.errors import SidecarError

_MARKED_ENCODINGS = (
    (codecs.BOM_UTF32_LE, "utf-32"),  # before UTF-16, whose mark starts this one
    (codecs.BOM_UTF32_BE, "utf-32"),
    (codecs.BOM_UTF16_LE, "utf-16"),
    (codecs.BOM_UTF16_BE, "utf-16"),
)


def read_typed_text(path: Path, *, fallback: str | None = None) -> str:
    """The text of a UTF-8 or UTF-16 file, with no byte order mark and with LF line ends."""
    try:
        data = path.read_bytes()
    except OSError as error:
        raise SidecarError(f"cannot read {path}: {(error.strerror or str(error)).lower()}") from None
    if data.startswith((b"PK\x03\x04", b"\xd0\xcf\x11\xe0")):
        raise SidecarError(f"{path} is a workbook or document: save it as CSV or plain text")
    encoding = _encoding_of(data)
    try:
        text = data.decode(encoding)
    except UnicodeDecodeError as error:
        if fallback is None or encoding != "utf-8":
            line = data[: error.start].decode(encoding, "replace").count("\n") + 1
            raise SidecarError(
                f"{path}, line {line}: this is not {encoding.upper()} text; save it as UTF-8"
            ) from None
        text = data.decode(fallback, "replace")
    return text.lstrip("\ufeff").replace("\r\n", "\n").replace("\r", "\n")


def _encoding_of(data: bytes) -> str:
    for mark, encoding in _MARKED_ENCODINGS:
        if data.startswith(mark):
            return encoding
    # With no mark, UTF-16 shows by the NUL half of its first letter.
    return {0: "utf-16-be", 1: "utf-16-le"}.get(data.find(b"\0", 0, 2), "utf-8")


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


def read_secret(path: Path, origin: str) -> str:
    """The file's one line. No message shows the path, which may be the secret itself, put there in error."""
    try:
        text = read_typed_text(path).strip()
    except SidecarError as error:
        raise SidecarError(f"{origin}: {str(error).replace(str(path), 'its file', 1)}") from None
    if not text:
        raise SidecarError(f"{origin} names an empty file; put the secret in it")
    if not text.isprintable():
        raise SidecarError(
            f"{origin} names a file with several lines or an invisible character; put only the secret in it"
        )
    return text
