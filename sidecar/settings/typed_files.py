"""Reads a file that a person typed, however their editor saved it."""

import codecs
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
