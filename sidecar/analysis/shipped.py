"""Finds and reads the shipped models."""

from pathlib import Path
from typing import TypeVar

import msgspec
import structlog

T = TypeVar("T")

_PACKAGE = Path(__file__).resolve().parent.parent


def shipped_model(name: str) -> Path:
    """A file of `models/`, which the wheel carries inside the package."""
    checkout = _PACKAGE.parent / "models"
    packaged = _PACKAGE / "shipped_models"
    return (packaged if packaged.is_dir() else checkout) / name


def read_shipped(name: str, kind: type[T], *, fallback: T, meanwhile: str) -> T:
    """Cache the result, so that damage is told once. `meanwhile` says what the fallback means for users."""
    path = shipped_model(name)
    try:
        return msgspec.json.decode(path.read_bytes(), type=kind)
    except (OSError, msgspec.DecodeError, UnicodeDecodeError) as error:
        structlog.get_logger().error(
            f"cannot read the model {path}, so {meanwhile}: reinstall game-sidecar", cause=str(error)
        )
        return fallback
