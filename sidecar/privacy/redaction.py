"""Takes erased players out of what is kept about other people: alerts, and the admins' notes."""

import re
from collections.abc import Callable, Collection, Set

from sidecar.alert_kinds import bystanders, without_players
from sidecar.ids import player_id
from sidecar.messages import ERASED_NAME, Alert

SHORTEST_NAME = 3
"""In a note, a shorter nickname is more likely an ordinary word."""
_ID_LIKE = re.compile(r"\[U:1:[0-9]+\]|\w[\w:-]*\w", re.IGNORECASE)


def redacted(alert: Alert, is_erased: Callable[[str], bool]) -> Alert:
    """Returns the alert without its erased bystanders, or the same object if it names none."""
    gone = {each["id"]: each["name"] for each in bystanders(alert.evidence) if is_erased(each["id"])}
    if not gone:
        return alert
    names = set(gone.values()) - {""}
    # Their name may be part of another's, which has to stay whole.
    everyone = _any_of([*names, *(player.name for player in alert.players)])
    reason = everyone.sub(lambda found: ERASED_NAME if found[0] in names else found[0], alert.reason)
    watched = {player: why for player, why in alert.watched.items() if player not in gone}
    evidence = without_players(alert.evidence, gone)
    return alert.model_copy(update={"reason": reason, "evidence": evidence, "watched": watched})


def redacted_note(note: str, players: Set[str], names: Collection[str]) -> str:
    """Replaces the players' ids and GUIDs, and their nicknames where they stand as whole words."""
    text = _ID_LIKE.sub(lambda word: ERASED_NAME if player_id(word[0]) in players else word[0], note)
    worn = [name for name in names if len(name) >= SHORTEST_NAME]
    return _any_of(worn).sub(ERASED_NAME, text) if worn else text


def _any_of(names: Collection[str]) -> re.Pattern[str]:
    longest_first = sorted(names, key=len, reverse=True)
    return re.compile(rf"(?<!\w)(?:{'|'.join(map(re.escape, longest_first))})(?!\w)", re.IGNORECASE)
