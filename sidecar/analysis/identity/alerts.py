"""Decides which guesses are worth an admin's time, and gives the grounds for each."""

from collections.abc import Mapping, Sequence
from functools import cached_property

import numpy as np

from sidecar.alert_kinds import AliasEvidence, ComparedHabit, Lookalike, SharingEvidence
from sidecar.analysis.identity.account_sharing import Change, Histories
from sidecar.analysis.identity.alerts_watchlist import WATCHLIST_P, WATCHLIST_P_MID_MATCH, watch_chances
from sidecar.analysis.identity.calibration import ALIAS_P, ALIAS_P_MID_MATCH
from sidecar.analysis.identity.gallery import Gallery
from sidecar.analysis.identity.pasts import MIN_EARLIER_MATCHES
from sidecar.analysis.identity.profiles import Floats, Mask
from sidecar.analysis.identity.subject import Subject
from sidecar.analysis.identity.technique import TECHNIQUE, technique_counts
from sidecar.analysis.identity.tracked_wording import shared_technique
from sidecar.analysis.identity.vectorize import PLAY, Observation
from sidecar.analysis.identity.wording import HabitComparison, changed_habits, differing_habits, shared_habits
from sidecar.analysis.protocol import Finding, MatchSnapshot
from sidecar.messages import Candidate, Identity, Player

NEW_FOR_MATCHES = 10
MIN_KNOWN_FOR_ALERTS = 4
SHARING_P = 0.65
_HABITS_NAMED = 4
_HABITS_COMPARED = 8
_DIFFERENCES_COMPARED = 3


class Alerts:
    def __init__(
        self, lobby: MatchSnapshot, gallery: Gallery, seen: Mapping[str, Observation], *, final: bool
    ) -> None:
        self._lobby, self._gallery, self._seen, self._final = lobby, gallery, seen, final
        self._watched = lobby.state_cache.watched

    def may_be_alias(self, subject: Subject) -> bool:
        """Only a new account is linked to another."""
        return subject.matches <= NEW_FOR_MATCHES and self._concern(subject)

    def linkable(self, subject: Subject, possible: Mask) -> Mask:
        """Those of the `possible` columns that are older than the subject, as any link must be."""
        if subject.past is None:
            return possible
        return possible & (self._gallery.first_serials < subject.past.first_serial)

    def link(self, subject: Subject, identity: Identity, chances: Floats) -> Finding | None:
        """`chances` are the subject's for every column of the gallery, and 0 for whom they cannot be."""
        if not self.may_be_alias(subject):
            return None
        return self._watchlist(subject, identity, chances) or self._alias(subject, identity)

    def _concern(self, subject: Subject) -> bool:
        member, enough_known = subject.member, len(self._gallery.ids) >= MIN_KNOWN_FOR_ALERTS
        return bool(enough_known and member.remembered and subject.matches and member.session.actions)

    def _alias(self, subject: Subject, identity: Identity) -> Finding | None:
        if not identity.candidates:
            return None
        best = identity.candidates[0]
        if best.p < (ALIAS_P if self._final else ALIAS_P_MID_MATCH) or not self._may_link(subject, best.id):
            return None
        if self._has_watchlist_case(identity.player.id, best.id):
            return None
        # In mid-match the grounds may yet grow into a `watchlist` alert, which should then be the only one.
        if best.id in self._watched and not self._final:
            return None
        return self._link("alias", subject, identity, identity.candidates)

    def _watchlist(self, subject: Subject, identity: Identity, chances: Floats) -> Finding | None:
        if not self._watched:
            return None
        (alone,) = watch_chances(self._gallery, self._watched, [subject.evidence], identity.player.id)
        column = int(alone.argmax())
        known = self._gallery.ids[column]
        threshold = WATCHLIST_P if self._final else WATCHLIST_P_MID_MATCH
        if alone[column] < threshold or not chances[column] or known not in self._watched:
            return None
        if not self._may_link(subject, known):
            return None
        ranked = [at for at in np.argsort(-alone * (chances > 0))[:2].tolist() if chances[at]]
        candidates = [
            Candidate(**self._player(self._gallery.ids[at]).model_dump(), p=round(float(alone[at]), 4))
            for at in ranked
        ]
        return self._link("watchlist", subject, identity, candidates)

    def _may_link(self, subject: Subject, known: str) -> bool:
        profile = self._gallery.profiles.get(known)
        if profile is None or (subject.past and subject.past.first_serial <= profile.first_serial):
            return False
        return not self._rejected(subject.member.player.id, known)

    def _link(self, kind: str, subject: Subject, identity: Identity, candidates: list[Candidate]) -> Finding:
        best, *others = candidates
        profile, habits, differences = self._gallery.profiles.get(best.id), [], []
        for view, seen in self._seen.items():
            if profile and (metric := self._gallery.views[view].metric):
                both = (metric, seen.names, subject.evidence(view), profile.views.get(view))
                habits += shared_habits(*both)
                differences += differing_habits(*both)
        if profile:
            names = technique_counts(self._lobby, subject.member.session.index)
            ours, theirs = subject.evidence(TECHNIQUE), profile.views.get(TECHNIQUE)
            habits += shared_technique(self._gallery.technique.model, names, ours, theirs)
        watch = self._watched.get(best.id)
        phrases, compared = _grounds(habits, differences)
        evidence = AliasEvidence(
            habits=phrases,
            compared=compared,
            runner_up=others[0] if others else None,
            p_new=identity.p_new,
            matches=subject.matches,
            observed_s=identity.observed_s,
            basis=identity.basis,
            watch=watch.reason if watch else None,
        )
        whom = f"{best.name}, who is {watch.reason}," if watch else best.name
        span = "1 match" if subject.matches == 1 else f"{subject.matches} matches"
        reason = f"{identity.player.name} plays like {whom} over {span}"
        reason += ", and they have never played at the same time."
        if evidence.habits:
            reason += f" Each {'; '.join(evidence.habits)}."
        if others:
            reason += f" The runner-up is {others[0].name} ({others[0].p:.0%})."
        players = [identity.player, self._player(best.id)]
        return Finding(kind, players, best.p, reason, evidence)

    def sharing(self, subject: Subject) -> Finding | None:
        if not (self._final and self._concern(subject)):
            return None
        if PLAY not in subject.latest or subject.matches <= MIN_EARLIER_MATCHES or not self._histories:
            return None
        player = subject.member.player
        change = self._histories.change_in(player.id, SHARING_P)
        if change is None:
            return None
        if change.resembles and self._rejected(player.id, change.resembles[0][0]):
            return None
        return self._shared_account(player, change)

    def _shared_account(self, player: Player, change: Change) -> Finding:
        metric, names = self._gallery.views[PLAY].metric, self._seen[PLAY].names
        alike = [
            Lookalike(**self._player(other).model_dump(), likeness=round(n, 3))
            for other, n in change.resembles
        ]
        resembles, runner_up, *_ = [*alike, None, None]
        phrases, compared = _grounds(
            changed_habits(metric, names, change.recent, change.earlier) if metric else []
        )
        evidence = SharingEvidence(
            habits=phrases,
            compared=compared,
            resembles=resembles,
            runner_up=runner_up,
            exchanged=change.exchanged,
            matches=change.matches,
        )
        reason = f"{player.name} did not play like themselves for {change.matches} matches in a row."
        if evidence.habits:
            reason += f" Unlike before, the account {'; '.join(evidence.habits)}."
        reason += f" It now resembles {resembles.name if resembles else 'no other regular'}"
        reason += f", whose account now plays like {player.name}." if change.exchanged else "."
        if runner_up:
            reason += f" The runner-up is {runner_up.name}."
        return Finding("account-sharing", [player], change.p, reason, evidence)

    @cached_property
    def _histories(self) -> Histories | None:
        metric, vectors = self._gallery.views[PLAY].metric, self._seen[PLAY].vectors
        latest = {
            member.player.id: vectors[member.session.index]
            for member in self._lobby.members
            if member.remembered and member.session.index in vectors
        }
        return Histories(self._gallery, metric, latest) if metric else None

    def _player(self, known: str) -> Player:
        account = self._gallery.accounts.get(known)
        name, verified = (account.name, account.verified) if account else (known, False)
        return Player(id=known, name=name, verified=verified)

    def _rejected(self, one: str, other: str) -> bool:
        return any(state == "dismissed" for _, state in self._cases_on(one, other))

    def _has_watchlist_case(self, one: str, other: str) -> bool:
        return any(kind == "watchlist" and state != "retracted" for kind, state in self._cases_on(one, other))

    def _cases_on(self, one: str, other: str) -> list[tuple[str, str]]:
        """The kind and state of each case that links two people, under any of their merged accounts."""
        state_cache = self._lobby.state_cache
        return [
            (alert.kind, alert.state)
            for alert in (case.alert for case in state_cache.cases_on(one))
            if alert.kind in ("alias", "watchlist")
            and {state_cache.merged.get(player.id, player.id) for player in alert.players} == {one, other}
        ]


def _grounds(
    habits: list[HabitComparison], against: Sequence[HabitComparison] = ()
) -> tuple[list[str], list[ComparedHabit]]:
    """What speaks `against` the alert is drawn too, since any two players share some habits."""
    best = sorted(habits, reverse=True)[:_HABITS_COMPARED]
    drawn = best + sorted(against, key=lambda habit: -habit.strength)[:_DIFFERENCES_COMPARED]
    compared = [ComparedHabit(habit=h.label, new=h.new, known=h.known, usual=h.usual) for h in drawn]
    return [habit.phrase for habit in best[:_HABITS_NAMED]], compared
