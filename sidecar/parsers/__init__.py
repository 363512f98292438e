"""Lines to events. Nothing past this package knows a game's name or the look of its log."""

from sidecar.parsers.reader import Reader

__all__ = ["Reader"]
