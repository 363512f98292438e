"""Decides which guesses are worth an admin's time."""

from collections.abc import Mapping

from sidecar.analysis.identity.calibration import ALIAS_P, ALIAS_P_MID_MATCH
from sidecar.analysis.identity.gallery import Gallery
from sidecar.analysis.identity.habits import Observation
from sidecar.analysis.identity.profiles import Floats
from sidecar.analysis.identity.subject import Subject
from sidecar.analysis.identity.wording import shared_habits
from sidecar.analysis.protocol import Finding, Lobby
from sidecar.messages import Identity, Player

NEW_FOR_MATCHES = 10
MIN_KNOWN_FOR_ALERTS = 4
_HABITS_NAMED = 4


class Alerts:
    def __init__(
        self, lobby: Lobby, gallery: Gallery, seen: Mapping[str, Observation], *, final: bool
    ) -> None:
        self._lobby, self._gallery, self._seen, self._final = lobby, gallery, seen, final

    def about(self, subject: Subject, identity: Identity, chances: Floats) -> list[Finding]:
        """`chances` are the subject's for every column of the gallery, and 0 for whom they cannot be."""
        alias_p = ALIAS_P if self._final else ALIAS_P_MID_MATCH
        return [self._alias(subject, identity)] if self._is_alias(subject, identity, alias_p) else []

    def _is_alias(self, subject: Subject, identity: Identity, alias_p: float) -> bool:
        if not (subject.member.remembered and identity.candidates and identity.candidates[0].p >= alias_p):
            return False
        known = self._gallery.profiles.get(identity.candidates[0].id)
        if known is None or len(self._gallery.ids) < MIN_KNOWN_FOR_ALERTS:
            return False
        newer = subject.past is None or subject.past.first_serial > known.first_serial
        return newer and subject.matches <= NEW_FOR_MATCHES

    def _alias(self, subject: Subject, identity: Identity) -> Finding:
        best, *others = identity.candidates
        habits = self._shared_habits(subject, best.id)
        span = "1 match" if subject.matches == 1 else f"{subject.matches} matches"
        reason = f"{identity.player.name} plays like {best.name} over {span}"
        reason += (
            f", and they have never played at the same time. Each {'; '.join(habits)}." if habits else "."
        )
        if others:
            reason += f" The runner-up is {others[0].name} ({others[0].p:.0%})."
        evidence = {
            "habits": habits,
            "runner_up": others[0].model_dump() if others else None,
            "p_new": identity.p_new,
            "matches": subject.matches,
            "observed_s": identity.observed_s,
            "basis": identity.basis,
        }
        known = Player(id=best.id, name=best.name, verified=best.verified)
        return Finding("alias", [identity.player, known], best.p, reason, evidence)

    def _shared_habits(self, subject: Subject, known: str) -> list[str]:
        profile, habits = self._gallery.profiles.get(known), []
        for view, seen in self._seen.items():
            if profile and (metric := self._gallery.views[view].metric):
                habits += shared_habits(metric, seen.names, subject.evidence(view), profile.views.get(view))
        return [habit.phrase for habit in sorted(habits, reverse=True)[:_HABITS_NAMED]]
