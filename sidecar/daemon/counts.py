"""What a tracker has done since the daemon started."""

from dataclasses import dataclass


@dataclass(slots=True)
class Counts:
    """Each only rises. The worker writes them, and any thread may read them."""

    lines_understood: int = 0
    lines_not_understood: int = 0
    matches_stored: int = 0
    busy_turns: int = 0
    """Turns in which there was something to read or to analyse."""
    busy_seconds: float = 0.0
