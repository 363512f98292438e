"""Compares a lobby with the known players, and reports on it."""

from collections.abc import Sequence
from functools import cached_property
from itertools import compress
from math import log
from typing import Any

import numpy as np
from numpy.typing import NDArray

from sidecar.analysis.identity.alerts import Alerts
from sidecar.analysis.identity.assignment import assign, likeliest, simultaneous
from sidecar.analysis.identity.calibration import ALIAS_P, IdentityCalibration, shipped_calibration
from sidecar.analysis.identity.gallery import CoPlayIndex, Gallery
from sidecar.analysis.identity.map_effects import by_ground
from sidecar.analysis.identity.outliers import check_owners
from sidecar.analysis.identity.profiles import COMPANY, PROFILES, Floats, MapContext, Mask, Sample, ground_of
from sidecar.analysis.identity.subject import Subject
from sidecar.analysis.identity.technique import TECHNIQUE, technique_counts, technique_of
from sidecar.analysis.identity.vectorize import EXTRACTORS, PLAY, VIEWS, observe
from sidecar.analysis.identity.vocabulary import HABIT_NAMES, Vocabulary
from sidecar.analysis.protocol import AnalysisResult, MatchSnapshot
from sidecar.features.base import FeatureExtractor
from sidecar.match.accounts import Member
from sidecar.match.aggregates import Fact
from sidecar.messages import Identity
from sidecar.records import Aggregate, Row
from sidecar.settings import AnalysisSettings

_CANDIDATES = 5
_LEAST_ALIAS_LOG_ODDS = log(ALIAS_P / (1 - ALIAS_P)) - 0.01
"""A little less, as chances are rounded."""


class IdentityAnalysis:
    extractors: Sequence[type[FeatureExtractor]] = EXTRACTORS
    aggregates: Sequence[Aggregate[Any, Any]] = (PROFILES, COMPANY, HABIT_NAMES)

    def __init__(self, settings: AnalysisSettings) -> None:
        """No setting applies: evidence is the whole stay, and the lobby says whose play counts."""
        self._calibration = shipped_calibration()

    def estimate(self, lobby: MatchSnapshot) -> AnalysisResult:
        comparison = _Comparison(lobby, self._calibration)
        outcome = comparison.outcome(final=False)
        comparison.release()
        return outcome

    def conclude(self, lobby: MatchSnapshot) -> AnalysisResult:
        comparison = _Comparison(lobby, self._calibration)
        outcome = comparison.outcome(final=True)
        outcome.rows = comparison.rows()
        comparison.release()
        return outcome


class _Comparison:
    def __init__(self, lobby: MatchSnapshot, calibration: IdentityCalibration) -> None:
        self._lobby, self._calibration = lobby, calibration
        self._gallery = Gallery.of(lobby.state_cache, lobby.header.game)
        self._company = CoPlayIndex.of(lobby.state_cache)
        self._ground = ground_of(lobby.header)
        self._seen = observe(lobby, self._gallery.yardstick(self._ground))
        self._subjects = [
            self._subject(m) for m in lobby.members if m.analysed and (m.session.actions or m.session.fought)
        ]
        self._together = simultaneous([subject.member.session for subject in self._subjects], lobby.now)

    def outcome(self, *, final: bool) -> AnalysisResult:
        alerts = Alerts(self._lobby, self._gallery, self._seen, final=final)
        read = not (final and Identity in self._lobby.unread)
        guesses = self._guesses() if read or self._may_find_alias(alerts) else {}
        outcome = AnalysisResult()
        for at, subject in enumerate(self._subjects):
            found = [alerts.sharing(subject)]
            if at in guesses:
                identity, chances = guesses[at]
                found.append(alerts.link(subject, identity, chances))
                if read:
                    outcome.estimates.append(identity)
            outcome.findings += filter(None, found)
        return outcome

    def rows(self) -> list[Row]:
        rows = []
        shares = self._seen[PLAY].shares() if PLAY in self._seen else {}
        checks = check_owners(self._subjects, self._gallery, self._calibration)
        for at, subject in enumerate(self._subjects):
            if not subject.member.remembered:
                continue
            player = subject.member.player.id
            if subject.latest:
                play = subject.latest.get(PLAY)
                grounds = (
                    {self._ground: MapContext(play, shares[subject.member.session.index])} if play else {}
                )
                sample = Sample(self._gallery.next_serial, subject.latest, grounds, *checks[at])
                rows.append(PROFILES.row(self._lobby.header.game, player, "", sample))
            met = {other.player.id for other in self._beside(at) if other.remembered}
            new = sorted(other for other in met - self._company.beside(player) if player < other)
            rows += [COMPANY.row("", player, other, Fact()) for other in new]
        return rows + self._new_habit_names()

    def release(self) -> None:
        """The sketches of this moment are of no use to the next."""
        for name, seen in self._seen.items():
            if metric := self._gallery.views[name].metric:
                metric.release(seen.vectors.values())

    def _guesses(self) -> dict[int, tuple[Identity, Floats]]:
        """By their place, who each subject is, and their chance of being each known player."""
        due = [at for at, subject in enumerate(self._subjects) if subject.due_a_guess]
        if not due:
            return {}
        chances = assign(self._log_odds(self._subjects, self._possible), self._together)
        p_new = np.maximum(1 - chances.sum(axis=1), 0.0).round(4).tolist()
        ranked = likeliest(chances, _CANDIDATES)
        return {at: (self._identity(self._subjects[at], ranked[at], p_new[at]), chances[at]) for at in due}

    def _may_find_alias(self, alerts: Alerts) -> bool:
        """Looks at the new accounts alone, as the rest of the lobby never lifts a chance above its odds."""
        new = [at for at, subject in enumerate(self._subjects) if alerts.may_be_alias(subject)]
        if not new or self._lobby.state_cache.watched:
            return bool(new)
        linkable = {at: alerts.linkable(self._subjects[at], self._possible[at]) for at in new}
        if not (new := [at for at in new if linkable[at].any()]):
            return False
        log_odds = self._log_odds([self._subjects[at] for at in new], np.array([linkable[at] for at in new]))
        return bool(log_odds.max() >= _LEAST_ALIAS_LOG_ODDS)

    def _new_habit_names(self) -> list[Row]:
        kept = [subject.member for subject in self._subjects if subject.member.remembered and subject.latest]
        names = {name for seen in self._seen.values() for name in seen.names}
        names.update(*(technique_counts(self._lobby, member.session.index) for member in kept))
        vocabulary = Vocabulary.of(self._lobby.state_cache, self._lobby.header.game)
        return vocabulary.rows(names, (member.player.id for member in kept))

    def _subject(self, member: Member) -> Subject:
        session, past = member.session.index, self._gallery.profiles.get(member.player.id)
        if not member.session.actions:
            # What is done to a connection that may be idle says nothing of who owns it.
            return Subject(member, past, {})
        latest = {view: seen.vectors[session] for view, seen in self._seen.items() if session in seen.vectors}
        latest |= technique_of(technique_counts(self._lobby, session))
        return Subject(member, past, latest)

    def _beside(self, at: int) -> list[Member]:
        return [subject.member for subject in compress(self._subjects, self._together[at].tolist())]

    def _columns_of(self, subjects: list[Subject]) -> NDArray[np.intp]:
        """-1 for someone who is no candidate."""
        return np.array([self._gallery.column.get(subject.member.player.id, -1) for subject in subjects])

    @cached_property
    def _possible(self) -> Mask:
        """Which known players each subject can be."""
        gallery, columns = self._gallery, self._columns_of(self._subjects)
        possible: Mask = (
            np.array([[subject.member.session.bot] for subject in self._subjects]) == gallery.bots
        )
        for row, subject in zip(possible, self._subjects, strict=True):
            met = self._company.beside(subject.member.player.id)
            row[[gallery.column[other] for other in met if other in gallery.column]] = False
        # Nobody is themselves, or anyone who is playing beside them.
        rows, others = ((self._together | np.eye(len(columns), dtype=bool)) & (columns >= 0)).nonzero()
        possible[rows, columns[others]] = False
        return possible

    def _log_odds(self, subjects: list[Subject], possible: Mask) -> Floats:
        """That each subject is each known player, against being none of them."""
        gallery, columns = self._gallery, self._columns_of(subjects)
        prior = gallery.log_prior + log(gallery.returning_odds)
        known = columns >= 0
        own_shares = np.zeros(len(columns))
        if len(gallery.ids) > 1:
            own_shares[known] = np.exp(gallery.log_prior[columns[known]])
        # Their own profile is no candidate, and must not take prior from those that are.
        log_odds: Floats = prior - np.log1p(-own_shares)[:, None]
        grounds = [by_ground(subject.past, {}) for subject in subjects]
        for played, subject in zip(grounds, subjects, strict=True):
            if PLAY in subject.latest:
                played.append((self._ground, subject.latest[PLAY]))
        technique = [subject.evidence(TECHNIQUE) for subject in subjects]
        say = gallery.technique.say_of_others(technique)
        for name, view in gallery.views.items():
            if likeness := view.compare([subject.evidence(name) for subject in subjects], grounds, possible):
                ratio = self._calibration.views[name].log_ratio(likeness)
                log_odds += say * ratio if gallery.technique.model else ratio
        if gallery.technique.model:
            log_odds += gallery.technique.log_ratio(technique)
        log_odds[~possible] = -np.inf
        return log_odds

    def _identity(self, subject: Subject, best: list[tuple[int, float]], p_new: float) -> Identity:
        ids, accounts = self._gallery.ids, self._gallery.accounts
        # As plain values, which the message checks in one go.
        candidates: list[Any] = [
            {"id": ids[column], "name": account.name, "verified": account.verified, "p": p}
            for column, p in best
            if (account := accounts.get(ids[column]))
        ]
        member, lobby = subject.member, self._lobby
        own = self._gallery.accounts.get(member.player.id)
        earlier_s = own.played_s if own and subject.past else 0.0
        extras = (word for seen in self._seen.values() for word in seen.basis.get(member.session.index, ()))
        return Identity(
            player=member.player,
            observed_s=round(earlier_s + member.session.played_s(lobby.now, lobby.started), 1),
            candidates=candidates,
            p_new=p_new,
            basis=[view for view in (*VIEWS, TECHNIQUE) if any(subject.evidence(view))]
            + [*dict.fromkeys(extras)],
        )
