"""Who played in some logs, and what became of every kill. `replay` and `doctor` both say it from here."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

from sidecar.pipeline import KillTally
from sidecar.replay.findings import Findings
from sidecar.replay.reading import Reading


@dataclass(frozen=True, slots=True)
class Census:
    people: int
    verified: int
    bots: int
    matches: int
    kills: int
    left_out: dict[str, int]
    """The other deaths in the logs, by the reason why they are nobody's kill."""

    @classmethod
    def of(cls, findings: Findings, readings: Sequence[Reading], tally: KillTally) -> Self:
        careers = findings.careers.values()
        people = [career for career in careers if not career.bot]
        kills, deaths = sum(each.kills for each in careers), sum(each.deaths for each in careers)
        reasons = {
            "by the player's own hand, the world or an NPC (they count as deaths)": deaths - kills,
            "in a warm-up, a pause or between rounds": tally.stopped,
            "in play that a restart made void": tally.void,
            "after the end of a match": tally.between_matches,
            "in a match that was already counted": tally.played - deaths,
            "of players beyond the limit of a match": tally.no_room,
            "of an NPC, a vehicle or an object": sum(reading.npc_kills for reading in readings),
            "on lines that were not understood": sum(reading.unknown_kills for reading in readings),
        }
        return cls(
            people=len(people),
            verified=sum(person.verified for person in people),
            bots=len(careers) - len(people),
            matches=findings.modes.total(),
            kills=kills,
            left_out={reason: count for reason, count in reasons.items() if count},
        )

    def rows(self) -> list[tuple[str, str]]:
        """Each is a heading and a line of text."""
        return [
            ("Players", f"people {self.people:,} ({self.verified:,} with a real id), bots {self.bots:,}"),
            ("Play", f"matches {self.matches:,}, kills {self.kills:,}"),
            *(("", f"kills left out: {count:,} {reason}") for reason, count in self.left_out.items()),
        ]
