"""The kinds of alert: what each is called, what it claims, and the shape of its evidence.

The settings, the pipeline, the notifications, the console and the AsyncAPI document all read `KINDS`.
An `Alert` carries its evidence as plain JSON, because a subscriber may meet a kind that is newer than it is.
Evidence is also stored, so a field that is added to one of these models needs a default.
"""

from dataclasses import dataclass
from typing import Any, Literal

from pydantic import BaseModel, ConfigDict, Field

from sidecar.messages import Candidate, Player


def _is_absent(value: object) -> bool:
    return value is None or value == []


def _optional(default: object = None) -> Any:
    """A field that is left out of the JSON while it is empty."""
    return Field(default=default, exclude_if=_is_absent)


class Evidence(BaseModel):
    """The grounds of an alert. They never hold the day on which a log was read, which would change the id."""

    model_config = ConfigDict(frozen=True)

    def as_json(self) -> dict[str, Any]:
        return self.model_dump(mode="json")


class SightCounts(BaseModel):
    """How often players had each other in sight, how often they fired, and how often others would have."""

    chances: int
    fired: int
    expected: float


class MatchCounts(BaseModel):
    """The counts of one match. `look_at` has seconds into the match that are worth watching in a demo."""

    match: str = ""
    map: str = ""
    expected: float
    seen: int
    sight: SightCounts | None = _optional()
    look_at: list[float] = []


class PairCounts(BaseModel):
    """The counts of two members of a group, who are given by their ids."""

    players: tuple[str, str]
    expected: float
    seen: int
    sight: SightCounts | None = _optional()


class CountEvidence(Evidence):
    """How often something happened, against how often honest play predicts. Matches are oldest first."""

    expected: float
    seen: int
    sight: SightCounts | None = _optional()
    matches: list[MatchCounts] = []
    pairs: list[PairCounts] = _optional([])


class ComparedHabit(BaseModel):
    """One habit of the new play, the known play and the usual player, in units of its spread."""

    habit: str
    new: float
    known: float
    usual: float


class Lookalike(Player):
    """A known player whom an account now plays like. `likeness` is a similarity and not a chance."""

    likeness: float


class AliasEvidence(Evidence):
    """What a new account and a known one have in common. `watch` says why the known one is watched."""

    habits: list[str] = []
    compared: list[ComparedHabit]
    runner_up: Candidate | None = None
    p_new: float | None = None
    matches: int | None = None
    observed_s: float | None = None
    basis: list[str] = []
    watch: str | None = _optional()


class SharingEvidence(Evidence):
    """How an account's play has changed. With `exchanged`, the account it resembles now plays like it."""

    habits: list[str] = []
    compared: list[ComparedHabit]
    resembles: Lookalike | None = None
    runner_up: Lookalike | None = None
    exchanged: bool = False
    matches: int | None = None


class SmurfEvidence(Evidence):
    """A newcomer's first matches, against those of the server's other newcomers."""

    matches: int
    kills: int
    deaths: int
    rating: float
    sigma: float
    known_opponents: int = 0
    newcomers: int
    newcomer_rating: float
    newcomer_share: float


@dataclass(frozen=True, slots=True)
class AlertKind:
    name: str
    """The last part of the alert's topic."""
    evidence: type[Evidence]
    title: str
    meaning: str
    innocent: str
    """How the alert can be true of someone who has done nothing wrong."""
    figure: str = "strength of evidence"
    """What the alert's `p` is. For most kinds it ranks cases and is no exact chance."""
    headline: str = ""
    """The title of a notification, if it is not "Possible" and the name."""
    about: Literal["player", "pair", "group", "same person"] = "player"
    """How the alert's players relate. The order of a `group` means nothing. An admin can allow a `pair` or a
    `group`. `same person` names a new account and then a known one, and confirming it merges the two."""
    replaces: str | None = None
    """A lesser kind, whose open case on the same players this one closes."""

    @property
    def allowable(self) -> bool:
        return self.about in ("pair", "group")

    @property
    def same_person(self) -> bool:
        return self.about == "same person"


KINDS = {
    kind.name: kind
    for kind in (
        AlertKind(
            "pact",
            CountEvidence,
            "Secret pact",
            "Opponents spare each other, going by how they fight everyone else.",
            "Friends who go easy on each other look the same, and so can two who keep to their own corners.",
            about="group",
        ),
        AlertKind(
            "feeding",
            CountEvidence,
            "Feeding",
            "One player dies to another far more often than their play against everyone else explains.",
            "A player who hunts one victim gives the same counts as a victim who gives in.",
            about="pair",
        ),
        AlertKind(
            "team-betrayal",
            CountEvidence,
            "Team betrayal",
            "A player attacks their own team far more often than everyone else does.",
            "Someone whom the server moved to another team without logging it looks the same.",
        ),
        AlertKind(
            "alias",
            AliasEvidence,
            "Possible alias",
            "A new account plays like a known one, and the two have never played at the same time.",
            "Friends who copy each other's loadout can look like one person, and so can strangers by chance.",
            figure="likely the same person",
            about="same person",
        ),
        AlertKind(
            "watchlist",
            AliasEvidence,
            "Watchlist match",
            "A new account plays like someone you banned or watch.",
            "A friend who copied their loadout can look like them, and so can a stranger by chance.",
            figure="likely the same person",
            headline="Possible return of a watched player",
            about="same person",
            replaces="alias",
        ),
        AlertKind(
            "account-sharing",
            SharingEvidence,
            "Shared account",
            "An account has stopped playing like itself.",
            "An owner who takes up a new class or loadout can look like someone else.",
            headline="Possible shared account",
        ),
        AlertKind(
            "smurf",
            SmurfEvidence,
            "Possible smurf",
            "A new account plays far above this server's other newcomers.",
            "A strong player who is really new here looks the same.",
            figure="sure they are this good",
        ),
    )
}

_LONGEST_TITLE = 40


def kind_of(name: str) -> AlertKind:
    """Returns a kind from the table, or a stand-in for one that only a newer daemon knows."""
    if name in KINDS:
        return KINDS[name]
    words = "".join(filter(str.isprintable, name)).replace("-", " ").strip()
    return AlertKind(
        name,
        Evidence,
        words[:_LONGEST_TITLE].capitalize() or "Alert",
        "This version of the console does not know this kind of alert.",
        "An alert is a reason to look, and never proof.",
        headline="Alert",
    )
