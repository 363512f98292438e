"""Secrets that are given as files, as systemd, Docker and Kubernetes hand them over."""

from pathlib import Path

from sidecar.errors import SidecarError
from sidecar.settings.typed_files import read_typed_text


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
