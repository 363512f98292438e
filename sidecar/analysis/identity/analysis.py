"""Compares a lobby with the known players, and reports on it."""

from collections.abc import Sequence
from itertools import compress
from math import log
from typing import Any

import numpy as np

from sidecar.analysis.identity.alerts import Alerts
from sidecar.analysis.identity.assignment import assign, likeliest, simultaneous
from sidecar.analysis.identity.calibration import Calibration, shipped_calibration
from sidecar.analysis.identity.doubt import check_owners
from sidecar.analysis.identity.gallery import Company, Gallery
from sidecar.analysis.identity.grounds import by_ground
from sidecar.analysis.identity.habits import FAMILIES, PLAY, VIEWS, observe
from sidecar.analysis.identity.profiles import COMPANY, PROFILES, Floats, Ground, Sample, ground_of
from sidecar.analysis.identity.subject import Subject
from sidecar.analysis.identity.tracked_counts import TECHNIQUE, technique_counts, technique_of
from sidecar.analysis.identity.vocabulary import HABIT_NAMES, Vocabulary
from sidecar.analysis.protocol import Lobby, Outcome
from sidecar.features.family import Family
from sidecar.messages import Identity
from sidecar.play.ledgers import Fact
from sidecar.play.members import Member
from sidecar.records import Ledger, Row
from sidecar.settings import AnalysisSettings

_CANDIDATES = 5


class IdentityAnalysis:
    families: Sequence[type[Family]] = FAMILIES
    ledgers: Sequence[Ledger[Any, Any]] = (PROFILES, COMPANY, HABIT_NAMES)

    def __init__(self, settings: AnalysisSettings) -> None:
        """No setting applies: evidence is the whole stay, and the lobby says whose play counts."""

    def estimate(self, lobby: Lobby) -> Outcome:
        comparison = _Comparison(lobby, shipped_calibration())
        outcome = comparison.outcome(final=False)
        comparison.release()
        return outcome

    def conclude(self, lobby: Lobby) -> Outcome:
        comparison = _Comparison(lobby, shipped_calibration())
        outcome = comparison.outcome(final=True)
        outcome.rows = comparison.rows()
        comparison.release()
        return outcome


class _Comparison:
    def __init__(self, lobby: Lobby, calibration: Calibration) -> None:
        self._lobby, self._calibration = lobby, calibration
        self._gallery = Gallery.of(lobby.knowledge, lobby.header.game)
        self._company = Company.of(lobby.knowledge)
        self._ground = ground_of(lobby.header)
        self._seen = observe(lobby, self._gallery.yardstick(self._ground))
        self._subjects = [
            self._subject(m) for m in lobby.members if m.analysed and (m.stay.actions or m.stay.fought)
        ]
        self._together = simultaneous([subject.member.stay for subject in self._subjects], lobby.now)

    def outcome(self, *, final: bool) -> Outcome:
        alerts = Alerts(self._lobby, self._gallery, self._seen, final=final)
        read = not (final and Identity in self._lobby.unread)
        guesses = self._guesses() if read or self._may_find_alias(alerts) else {}
        outcome = Outcome()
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
                grounds = {self._ground: Ground(play, shares[subject.member.stay.index])} if play else {}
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
                metric.release(seen.sketches.values())

    def _guesses(self) -> dict[int, tuple[Identity, Floats]]:
        """By their place, who each subject is, and their chance of being each known player."""
        due = [at for at, subject in enumerate(self._subjects) if subject.due_a_guess]
        if not due:
            return {}
        chances = assign(self._log_odds(list(range(len(self._subjects)))), self._together)
        p_new = np.maximum(1 - chances.sum(axis=1), 0.0).round(4).tolist()
        ranked = likeliest(chances, _CANDIDATES)
        return {at: (self._identity(self._subjects[at], ranked[at], p_new[at]), chances[at]) for at in due}

    def _may_find_alias(self, alerts: Alerts) -> bool:
        """Looks at the new accounts alone, which mostly shows that the lobby need not be compared."""
        new = [at for at, subject in enumerate(self._subjects) if alerts.may_be_alias(subject)]
        subjects = [self._subjects[at] for at in new]
        return bool(new) and any(map(alerts.within_reach, subjects, self._log_odds(new)))

    def _new_habit_names(self) -> list[Row]:
        kept = [subject.member for subject in self._subjects if subject.member.remembered and subject.latest]
        names = {name for seen in self._seen.values() for name in seen.names}
        names.update(*(technique_counts(self._lobby, member.stay.index) for member in kept))
        vocabulary = Vocabulary.of(self._lobby.knowledge, self._lobby.header.game)
        return vocabulary.rows(names, (member.player.id for member in kept))

    def _subject(self, member: Member) -> Subject:
        stay, past = member.stay.index, self._gallery.profiles.get(member.player.id)
        if not member.stay.actions:
            # What is done to a connection that may be idle says nothing of who owns it.
            return Subject(member, past, {})
        latest = {view: seen.sketches[stay] for view, seen in self._seen.items() if stay in seen.sketches}
        latest |= technique_of(technique_counts(self._lobby, stay))
        return Subject(member, past, latest)

    def _beside(self, at: int) -> list[Member]:
        return [subject.member for subject in compress(self._subjects, self._together[at].tolist())]

    def _log_odds(self, asked: list[int]) -> Floats:
        """That the subject in each of these places is each known player, against being none of them."""
        gallery, subjects = self._gallery, [self._subjects[at] for at in asked]
        prior = gallery.log_prior + log(gallery.returning_odds)
        columns = np.array([gallery.column.get(subject.member.player.id, -1) for subject in self._subjects])
        known = columns >= 0
        own_shares = np.zeros(len(columns))
        if len(gallery.ids) > 1:
            own_shares[known] = np.exp(gallery.log_prior[columns[known]])
        # Their own profile is no candidate, and must not take prior from those that are.
        log_odds: Floats = prior - np.log1p(-own_shares[asked])[:, None]
        grounds = [by_ground(subject.past, {}) for subject in subjects]
        for played, subject in zip(grounds, subjects, strict=True):
            if PLAY in subject.latest:
                played.append((self._ground, subject.latest[PLAY]))
        technique = [subject.evidence(TECHNIQUE) for subject in subjects]
        say = gallery.technique.say_of_others(technique)
        for name, view in gallery.views.items():
            if likeness := view.compare([subject.evidence(name) for subject in subjects], grounds):
                ratio = self._calibration.views[name].log_ratio(likeness)
                log_odds += say * ratio if gallery.technique.model else ratio
        if gallery.technique.model:
            log_odds += gallery.technique.log_ratio(technique)
        for row, subject in zip(log_odds, subjects, strict=True):
            player = subject.member.player.id
            met = [gallery.column[other] for other in self._company.beside(player) if other in gallery.column]
            row[met] = -np.inf
        # Nobody is themselves, or anyone who is playing beside them.
        rows, others = ((self._together | np.eye(len(columns), dtype=bool)) & known)[asked].nonzero()
        log_odds[rows, columns[others]] = -np.inf
        bots = np.array([[subject.member.stay.bot] for subject in subjects])
        if bots.any() or gallery.bots.any():
            log_odds[bots != gallery.bots] = -np.inf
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
        extras = (word for seen in self._seen.values() for word in seen.basis.get(member.stay.index, ()))
        return Identity(
            player=member.player,
            observed_s=round(earlier_s + member.stay.played_s(lobby.now, lobby.started), 1),
            candidates=candidates,
            p_new=p_new,
            basis=[view for view in (*VIEWS, TECHNIQUE) if any(subject.evidence(view))]
            + [*dict.fromkeys(extras)],
        )
