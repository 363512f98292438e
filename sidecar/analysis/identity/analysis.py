"""Compares a lobby with the known players, and reports on it."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import compress
from math import log
from typing import Any

import numpy as np

from sidecar.analysis.identity.assignment import assign, likeliest, simultaneous
from sidecar.analysis.identity.calibration import Calibration, shipped_calibration
from sidecar.analysis.identity.gallery import Company, Evidence, Gallery
from sidecar.analysis.identity.habits import FAMILIES, VIEWS, observe
from sidecar.analysis.identity.profiles import COMPANY, PROFILES, Floats, Profile, Sample, Sketch
from sidecar.analysis.identity.wording import shared_habits
from sidecar.analysis.protocol import Finding, Lobby, Outcome
from sidecar.features.family import Family
from sidecar.messages import Candidate, Identity, Player
from sidecar.play.ledgers import Fact
from sidecar.play.members import Member
from sidecar.records import Ledger, Row
from sidecar.settings import AnalysisSettings

RETURNING_SHARE = 0.5
"""The share of unfamiliar accounts that are taken, before any evidence, to be someone known."""
ALIAS_P = 0.65
ALIAS_P_MID_MATCH = 0.95
"""Higher, because a guess that is looked at every few seconds has many chances to be wrong."""
NEW_FOR_MATCHES = 10
MIN_KNOWN_FOR_ALERTS = 4
_CANDIDATES = 5
_HABITS_NAMED = 4


class IdentityAnalysis:
    families: Sequence[type[Family]] = FAMILIES
    ledgers: Sequence[Ledger[Any, Any]] = (PROFILES, COMPANY)

    def __init__(self, settings: AnalysisSettings) -> None:
        """No setting applies: evidence is the whole stay, and the lobby says whose play counts."""

    def estimate(self, lobby: Lobby) -> Outcome:
        return _Comparison(lobby, shipped_calibration()).outcome(ALIAS_P_MID_MATCH)

    def conclude(self, lobby: Lobby) -> Outcome:
        comparison = _Comparison(lobby, shipped_calibration())
        outcome = comparison.outcome(ALIAS_P)
        outcome.rows = comparison.rows()
        return outcome


@dataclass(frozen=True, slots=True)
class _Subject:
    """A member, their earlier matches, and this one by view."""

    member: Member
    past: Profile | None
    latest: dict[str, Sketch]

    def evidence(self, view: str) -> Evidence:
        return self.past.views.get(view) if self.past else None, self.latest.get(view)

    @property
    def matches(self) -> int:
        return (self.past.matches if self.past else 0) + bool(self.latest)


class _Comparison:
    def __init__(self, lobby: Lobby, calibration: Calibration) -> None:
        self._lobby, self._calibration = lobby, calibration
        self._gallery = Gallery.of(lobby.knowledge, lobby.header.game)
        self._company = Company.of(lobby.knowledge)
        self._seen = observe(lobby)
        self._subjects = [self._subject(m) for m in lobby.members if m.analysed and m.stay.actions]
        self._together = simultaneous([subject.member.stay for subject in self._subjects], lobby.now)

    def outcome(self, alias_p: float) -> Outcome:
        outcome = Outcome()
        if not any(subject.matches for subject in self._subjects):
            return outcome
        chances = assign(self._log_odds(), self._together)
        p_new = np.maximum(1 - chances.sum(axis=1), 0.0).round(4).tolist()
        for subject, best, new in zip(self._subjects, likeliest(chances, _CANDIDATES), p_new, strict=True):
            if subject.matches:
                identity = self._identity(subject, best, new)
                outcome.estimates.append(identity)
                if self._is_alias(subject, identity, alias_p):
                    outcome.findings.append(self._alias(subject, identity))
        return outcome

    def rows(self) -> list[Row]:
        rows = []
        for at, subject in enumerate(self._subjects):
            if not subject.member.remembered:
                continue
            player = subject.member.player.id
            if subject.latest:
                sample = Sample(self._gallery.next_serial, subject.latest)
                rows.append(PROFILES.row(self._lobby.header.game, player, "", sample))
            met = {other.player.id for other in self._beside(at) if other.remembered}
            new = sorted(other for other in met - self._company.beside(player) if player < other)
            rows += [COMPANY.row("", player, other, Fact()) for other in new]
        return rows

    def _subject(self, member: Member) -> _Subject:
        stay = member.stay.index
        latest = {view: seen.sketches[stay] for view, seen in self._seen.items() if stay in seen.sketches}
        return _Subject(member, self._gallery.profiles.get(member.player.id), latest)

    def _beside(self, at: int) -> list[Member]:
        return [subject.member for subject in compress(self._subjects, self._together[at].tolist())]

    def _log_odds(self) -> Floats:
        """That each subject is each known player, against being none of them."""
        gallery = self._gallery
        prior = gallery.log_prior + log(RETURNING_SHARE / (1 - RETURNING_SHARE))
        log_odds = np.tile(prior, (len(self._subjects), 1))
        for name, view in gallery.views.items():
            if likeness := view.compare([subject.evidence(name) for subject in self._subjects]):
                log_odds += self._calibration.views[name].log_ratio(likeness)
        for at, subject in enumerate(self._subjects):
            player = subject.member.player.id
            others = {player, *self._company.beside(player), *(m.player.id for m in self._beside(at))}
            log_odds[at, [gallery.column[other] for other in others if other in gallery.column]] = -np.inf
        bots = np.array([[subject.member.stay.bot] for subject in self._subjects])
        log_odds[bots != gallery.bots] = -np.inf
        return log_odds

    def _identity(self, subject: _Subject, best: list[tuple[int, float]], p_new: float) -> Identity:
        candidates = []
        for column, p in best:
            known = self._gallery.ids[column]
            if account := self._gallery.accounts.get(known):
                candidates.append(Candidate(id=known, name=account.name, verified=account.verified, p=p))
        member, lobby = subject.member, self._lobby
        own = self._gallery.accounts.get(member.player.id)
        earlier_s = own.played_s if own and subject.past else 0.0
        extras = (word for seen in self._seen.values() for word in seen.basis.get(member.stay.index, ()))
        return Identity(
            player=member.player,
            observed_s=round(earlier_s + member.stay.played_s(lobby.now, lobby.started), 1),
            candidates=candidates,
            p_new=p_new,
            basis=[view for view in VIEWS if any(subject.evidence(view))] + [*dict.fromkeys(extras)],
        )

    def _is_alias(self, subject: _Subject, identity: Identity, alias_p: float) -> bool:
        if not (subject.member.remembered and identity.candidates and identity.candidates[0].p >= alias_p):
            return False
        known = self._gallery.profiles.get(identity.candidates[0].id)
        if known is None or len(self._gallery.ids) < MIN_KNOWN_FOR_ALERTS:
            return False
        newer = subject.past is None or subject.past.first_serial > known.first_serial
        return newer and subject.matches <= NEW_FOR_MATCHES

    def _alias(self, subject: _Subject, identity: Identity) -> Finding:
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

    def _shared_habits(self, subject: _Subject, known: str) -> list[str]:
        profile, habits = self._gallery.profiles.get(known), []
        for view, seen in self._seen.items():
            if profile and (metric := self._gallery.views[view].metric):
                habits += shared_habits(metric, seen.names, subject.evidence(view), profile.views.get(view))
        return [habit.phrase for habit in sorted(habits, reverse=True)[:_HABITS_NAMED]]
