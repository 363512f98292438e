"""Where the shipped models are."""

from pathlib import Path

_PACKAGE = Path(__file__).resolve().parent.parent


def shipped_model(name: str) -> Path:
    """A file of `models/`, which the wheel carries inside the package."""
    checkout = _PACKAGE.parent / "models"
    packaged = _PACKAGE / "shipped_models"
    return (packaged if packaged.is_dir() else checkout) / name
