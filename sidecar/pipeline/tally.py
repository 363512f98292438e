"""What became of the kills that a pipeline was fed."""

from dataclasses import dataclass

from sidecar.play.match import Match


@dataclass(slots=True)
class KillTally:
    """Each kill is in one count, once its chapter has closed."""

    played: int = 0
    void: int = 0
    stopped: int = 0
    between_matches: int = 0
    no_room: int = 0

    def close(self, match: Match, *, void: bool) -> None:
        deaths = sum(stay.deaths for stay in match.stays)
        if void:
            self.void += deaths
        else:
            self.played += deaths
        self.no_room += match.skipped_kills
