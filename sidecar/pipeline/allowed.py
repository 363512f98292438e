"""Drops the findings on pairs whom the admin has allowed to go easy on each other."""

import re
from collections.abc import Sequence, Set
from itertools import combinations

from sidecar.analysis.protocol import Finding
from sidecar.ids import name_id, player_id
from sidecar.messages import Player

PAIR_KINDS = frozenset({"pact", "feeding"})
_ID_LIKE = re.compile(r"([anbx]-)?[0-9a-f]{16,}|steam_[0-9:]+|\[?u:1:[0-9:]+\]?", re.IGNORECASE)


def is_allowed(finding: Finding, allowed: Sequence[tuple[str, str]], stored: Set[frozenset[str]]) -> bool:
    """A group is allowed only if each of its pairs is, by the setting or by a decision."""
    return finding.kind in PAIR_KINDS and all(
        frozenset((a.id, b.id)) in stored
        or any(
            (_means(one, a) and _means(other, b)) or (_means(one, b) and _means(other, a))
            for one, other in allowed
        )
        for a, b in combinations(finding.players, 2)
    )


def _means(given: str, player: Player) -> bool:
    """An id, GUID or SteamID means its owner alone, and not someone who takes it as their name."""
    if player.id == player_id(given):
        return True
    return not _ID_LIKE.fullmatch(given) and (
        player.name.casefold() == given.casefold() or player.id == name_id(given)
    )
