"""What each kind of alert means, and how it can be true of someone who has done nothing wrong."""

from dataclasses import dataclass

from sidecar.console.text import printable

_LONGEST_TITLE = 40


@dataclass(frozen=True, slots=True)
class Kind:
    """`figure` says what the alert's `p` is. For most kinds it ranks, and is no exact chance."""

    title: str
    meaning: str
    innocent: str
    figure: str = "strength of evidence"


KINDS = {
    "pact": Kind(
        "Secret pact",
        "Opponents spare each other, going by how they fight everyone else.",
        "Friends who go easy on each other look the same, and so can two who keep to their own corners.",
    ),
    "feeding": Kind(
        "Feeding",
        "One player dies to another far more often than their play against everyone else explains.",
        "A player who hunts one victim gives the same counts as a victim who gives in.",
    ),
    "team-betrayal": Kind(
        "Team betrayal",
        "A player attacks their own team far more often than everyone else does.",
        "Someone whom the server moved to another team without logging it looks the same.",
    ),
    "alias": Kind(
        "Possible alias",
        "A new account plays like a known one, and the two have never played at the same time.",
        "Friends who copy each other's loadout can look like one person, and so can strangers by chance.",
        "likely the same person",
    ),
    "watchlist": Kind(
        "Watchlist match",
        "A new account plays like someone you banned or watch.",
        "A friend who copied their loadout can look like them, and so can a stranger by chance.",
        "likely the same person",
    ),
    "account-sharing": Kind(
        "Shared account",
        "An account has stopped playing like itself.",
        "An owner who takes up a new class or loadout can look like someone else.",
    ),
    "smurf": Kind(
        "Possible smurf",
        "A new account plays far above this server's other newcomers.",
        "A strong player who is really new here looks the same.",
        "sure they are this good",
    ),
}


def kind_of(kind: str) -> Kind:
    """A newer daemon may raise kinds that this version has never heard of."""
    if kind in KINDS:
        return KINDS[kind]
    title = printable(kind).replace("-", " ").strip()[:_LONGEST_TITLE].capitalize()
    return Kind(
        title or "Alert",
        "This version of the console does not know this kind of alert.",
        "An alert is a reason to look, and never proof.",
    )
