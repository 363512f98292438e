"""The owner's token, and the private folder that holds it."""

import os
import secrets
import sys
from contextlib import suppress
from pathlib import Path
from tempfile import mkstemp

from sidecar.errors import SidecarError
from sidecar.settings import Settings, local_folder, state_of
from sidecar.typed_files import read_secret

ACCESS_FOLDER = "access"


def access_folder(settings: Settings) -> Path:
    """A folder of our own making, since Windows heeds the mode of a new folder and never that of a file."""
    state = state_of(settings)
    return (state if isinstance(state, Path) else local_folder(settings)) / ACCESS_FOLDER


def owner_token(settings: Settings, folder: Path | None = None) -> str:
    """`admin_token` if it is set. Otherwise the one in the access folder, made by whoever asks first."""
    if settings.admin_token:
        return settings.admin_token.get_secret_value()
    return kept_secret((folder or access_folder(settings)) / "token", "the owner's token")


def kept_secret(path: Path, what: str) -> str:
    """The secret in a file of the access folder, which is made if it is not there."""
    try:
        if not path.exists():
            with suppress(FileExistsError):  # another process was quicker
                write_private(path, f"{secrets.token_hex(16)}\n", replace=False)
        with suppress(OSError):
            path.parent.chmod(0o700)  # a copy of the state folder may have lost its modes
        if path.exists():
            return read_secret(path, what)
        cause: object = "not a folder"
    except OSError as error:
        cause = error.strerror
    raise SidecarError(f"cannot write {path} ({cause}): give --state a folder that this user can write")


def write_private(path: Path, text: str, *, replace: bool = True) -> None:
    """Readers find all of the text or no file. Without `replace`, one that exists is a `FileExistsError`."""
    for folder in (path.parent.parent, path.parent):
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    descriptor, draft = mkstemp(dir=path.parent)
    try:
        with os.fdopen(descriptor, "w", encoding="utf-8") as file:
            file.write(text)
            file.flush()
            os.fsync(descriptor)
        if replace:
            Path(draft).replace(path)
        elif sys.platform == "win32":
            Path(draft).rename(path)  # there it never replaces, and not every disk has links
        else:
            os.link(draft, path)
    finally:
        Path(draft).unlink(missing_ok=True)
