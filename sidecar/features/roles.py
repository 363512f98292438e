"""The class or role that each player takes in a match, whether or not they fight in it."""

from collections import Counter, defaultdict
from collections.abc import Mapping

from sidecar.events import ClassChange, Event
from sidecar.features.base import FeatureExtractor, Listener, Participant
from sidecar.match.session import PlayerSession

_MAX_ROLES = 32
"""Of one player in one match, as a log can invent them without end."""


class Roles(FeatureExtractor):
    needs = (ClassChange,)

    def __init__(self, periods: int) -> None:
        super().__init__(periods)
        self._present: dict[int, tuple[str, float]] = {}
        self._earlier_s: defaultdict[int, dict[str, float]] = defaultdict(dict)

    def listeners(self) -> Mapping[type[Event], Listener]:
        return {ClassChange: self._on_class}

    def longest(self, session: PlayerSession) -> str:
        """The role held longest up to their last sign of life, or an empty string."""
        if session.index not in self._present:
            return ""
        role, since = self._present[session.index]
        held = Counter({role: max(session.last_seen - since, 0.0)})
        held.update(self._earlier_s.get(session.index, {}))
        return held.most_common(1)[0][0]

    def _on_class(self, event: ClassChange, actor: PlayerSession, _: Participant, now: float) -> None:
        if actor.index in self._present:
            (role, since), earlier = self._present[actor.index], self._earlier_s[actor.index]
            if role in earlier or len(earlier) < _MAX_ROLES:
                earlier[role] = earlier.get(role, 0.0) + now - since
        self._present[actor.index] = event.role, now
