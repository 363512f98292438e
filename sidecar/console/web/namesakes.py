"""Tells apart players whose names are the same, or would be if they were cut short."""

import re
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from os.path import commonprefix

from sidecar.console import wording
from sidecar.messages import Player

_ALWAYS_FITS = 9
_TOLD_BY = 6
"""Names that differ within this many characters are left whole."""
_LAST_WORD = re.compile(r"[^\W_]*$")


def namesakes(players: Iterable[Player]) -> set[str]:
    """The ids of those who share a name."""
    return sharing({player.id: wording.name(player) for player in players})


def sharing(names: Mapping[str, str]) -> set[str]:
    worn = Counter(name.casefold() for name in names.values())
    return {player for player, name in names.items() if worn[name.casefold()] > 1}


def short_names(players: Sequence[Player]) -> dict[str, str]:
    """By id, for where only a name's start fits. A shared start, such as a clan tag, gives way."""
    names = {player.id: wording.name(player) for player in players}
    return {player: _shortened(name, set(names.values()) - {name}) for player, name in names.items()}


def _shortened(name: str, others: Iterable[str]) -> str:
    shared = max((commonprefix([name, other]) for other in others), key=len, default="")  # noqa: RUF071 - not paths
    if len(name) <= _ALWAYS_FITS or len(shared) <= _TOLD_BY:
        return name
    cut = max(len(_LAST_WORD.sub("", shared)), len(shared) - _TOLD_BY)
    return f"…{name[cut:]}" if name[cut:] else name
