"""Reads the fitted models that come with the package. Each has a card beside it that says how it was made."""

from importlib.resources import files
from typing import TypeVar

import msgspec

from sidecar.errors import SidecarError

T = TypeVar("T")

MODELS = files("sidecar") / "models"


def read_shipped(name: str, kind: type[T]) -> T:
    """An analysis calls this when it is made, so that a damaged install stops a command as it starts."""
    file = MODELS / name
    try:
        return msgspec.json.decode(file.read_bytes(), type=kind)
    except (OSError, msgspec.DecodeError, UnicodeDecodeError) as error:
        raise SidecarError(f"cannot read the model {file} ({error}): reinstall game-sidecar") from error
