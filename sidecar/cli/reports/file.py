"""The file that `replay --html` writes: checked before the logs are read, and replaced all at once."""

import os
import secrets
import shutil
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path

from sidecar.errors import SidecarError

_PAGE_STARTS = (b"<!doctype html", b"<html")


def check_writable(path: Path, logs: Sequence[Path]) -> None:
    if str(path) == "-":
        raise SidecarError("--html needs the name of a file, such as report.html")
    with _explained(path):
        if path.exists():
            _check_replaceable(path, logs)
        with _draft_beside(path) as draft:
            draft.touch(exist_ok=False)


def write_page(path: Path, page: str) -> None:
    with _explained(path), _draft_beside(path) as draft:
        with draft.open("x", encoding="utf-8", errors="replace") as file:
            with suppress(FileNotFoundError):
                shutil.copymode(path, draft)
            file.write(page)
            file.flush()
            os.fsync(file.fileno())
        draft.replace(os.path.realpath(path))


def _check_replaceable(path: Path, logs: Sequence[Path]) -> None:
    advice = "give --html the name of a new file, such as report.html"
    if any(path.samefile(log) for log in logs if log.exists()):
        raise SidecarError(f"{path} is one of the logs: {advice}")
    if not path.is_file():
        raise SidecarError(f"{path} is {'a folder' if path.is_dir() else 'not a plain file'}: {advice}")
    # In `--html *.log`, the shell makes the first log the report's name.
    with path.open("r+b") as file:
        start = file.read(64).lstrip().lower()
    if start and not start.startswith(_PAGE_STARTS):
        raise SidecarError(f"{path} is not an HTML page, so it is not replaced: {advice}")


@contextmanager
def _draft_beside(path: Path) -> Iterator[Path]:
    draft = Path(os.path.realpath(path)).with_name(f".report-{secrets.token_hex(6)}.tmp")
    try:
        yield draft
    finally:
        with suppress(OSError):
            draft.unlink()


@contextmanager
def _explained(path: Path) -> Iterator[None]:
    try:
        yield
    except FileNotFoundError:
        raise SidecarError(f"cannot write {path}: there is no folder {path.parent}") from None
    except OSError as error:
        raise SidecarError(f"cannot write {path}: {error.strerror or error}") from None
