"""Turns the lines of a log into events. Only this package knows a game's name or the look of its log."""

from sidecar.parsers.base import Game
from sidecar.parsers.reader import Reader, game_named, known_formats, parser_named

__all__ = ["Game", "Reader", "game_named", "known_formats", "parser_named"]
