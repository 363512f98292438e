"""Decides which guesses are worth an admin's time, and gives the evidence for each."""

from collections.abc import Collection, Iterator, Sequence

from sidecar.alert_kinds import AliasEvidence, ComparedHabit, Lookalike, SharingEvidence
from sidecar.analysis.identity.account_sharing import Change, changes_of_hands
from sidecar.analysis.identity.explain import HabitComparison
from sidecar.analysis.identity.gallery import Gallery
from sidecar.analysis.identity.profiles import PLAY, Floats, Mask
from sidecar.analysis.identity.scoring import habits, likeliest, posterior, watchlist_prior
from sidecar.analysis.identity.views import Subject
from sidecar.analysis.protocol import Finding
from sidecar.messages import Candidate, Identity, Player
from sidecar.state import StateCache

_HABITS_NAMED = 4
_HABITS_COMPARED = 8
_DIFFERENCES_COMPARED = 3


class Alerts:
    """The findings of one moment of a match. `names` are those of the habits seen in it."""

    def __init__(
        self, state_cache: StateCache, gallery: Gallery, names: Collection[str], *, final: bool
    ) -> None:
        self._state_cache, self._gallery, self._names, self._final = state_cache, gallery, names, final
        self._params, self._watched = gallery.params, state_cache.watched

    def may_be_alias(self, subject: Subject) -> bool:
        """Only a new account is linked to another."""
        return subject.probe.matches <= self._params.new_for_matches and self._may_accuse(subject)

    def older(self, subject: Subject) -> Mask:
        """The known players who came before the subject, as the other end of a link must have."""
        past = subject.probe.past
        return self._gallery.attendance.first_serials < (
            past.first_serial if past else self._gallery.next_serial
        )

    def link(self, subject: Subject, identity: Identity, ratios: Floats, possible: Mask) -> Finding | None:
        """`ratios` are the subject's fused scores for the gallery, and `possible` says whom they can be."""
        if not (self.may_be_alias(subject) and identity.candidates):
            return None
        return self._watchlist(subject, identity, ratios, possible) or self._alias(subject, identity)

    def shared_accounts(self, subjects: Sequence[Subject]) -> Iterator[Finding]:
        judged = {s.id: s for s in subjects if self._may_accuse(s) and PLAY in s.probe.latest}
        latest = {player: subject.probe.latest[PLAY] for player, subject in judged.items()}
        for player, change in changes_of_hands(latest, self._gallery).items():
            if not (change.resembles and self._dismissed(player, change.resembles[0][0])):
                yield self._shared_account(judged[player].member.player, change)

    def _may_accuse(self, subject: Subject) -> bool:
        member, enough_known = subject.member, len(self._gallery.ids) >= self._params.min_known
        return bool(enough_known and member.remembered and subject.probe.matches and member.session.actions)

    def _alias(self, subject: Subject, identity: Identity) -> Finding | None:
        best = identity.candidates[0]
        threshold = self._params.alias_p if self._final else self._params.alias_p_mid_match
        if best.p < threshold or not self._may_link(subject, best.id):
            return None
        if any(
            kind == "watchlist" and state != "retracted" for kind, state in self._cases(subject.id, best.id)
        ):
            return None
        # In mid-match the evidence may yet grow into a `watchlist` alert, which should then be the only one.
        if best.id in self._watched and not self._final:
            return None
        return self._link("alias", subject, identity, identity.candidates)

    def _watchlist(
        self, subject: Subject, identity: Identity, ratios: Floats, possible: Mask
    ) -> Finding | None:
        if not self._watched:
            return None
        gallery = self._gallery
        chances = posterior(ratios + watchlist_prior(gallery, self._watched, subject.id))
        best = int(chances.argmax())
        threshold = self._params.watchlist_p if self._final else self._params.watchlist_p_mid_match
        if chances[best] < threshold or not possible[best] or gallery.ids[best] not in self._watched:
            return None
        if not self._may_link(subject, gallery.ids[best]):
            return None
        candidates = [
            gallery.candidate(gallery.ids[at], chances[at]) for at in likeliest(chances * possible, 2)
        ]
        return self._link("watchlist", subject, identity, candidates)

    def _may_link(self, subject: Subject, known: str) -> bool:
        return bool(self.older(subject)[self._gallery.column[known]]) and not self._dismissed(
            subject.id, known
        )

    def _link(self, kind: str, subject: Subject, identity: Identity, candidates: list[Candidate]) -> Finding:
        best, *others = candidates
        matches, watch = subject.probe.matches, self._watched.get(best.id)
        profile = self._gallery.known[best.id]
        phrases, compared = _shown(*habits(subject.probe, profile, self._gallery, self._names))
        evidence = AliasEvidence(
            habits=phrases,
            compared=compared,
            runner_up=others[0] if others else None,
            p_new=identity.p_new,
            matches=matches,
            observed_s=identity.observed_s,
            basis=identity.basis,
            watch=watch.reason if watch else None,
        )
        whom = f"{best.name}, who is {watch.reason}," if watch else best.name
        span = "1 match" if matches == 1 else f"{matches} matches"
        reason = f"{identity.player.name} plays like {whom} over {span}"
        reason += ", and they have never played at the same time."
        if evidence.habits:
            reason += f" Each {'; '.join(evidence.habits)}."
        if others:
            reason += f" The runner-up is {others[0].name} ({others[0].p:.0%})."
        players = [identity.player, self._gallery.player(best.id)]
        return Finding(kind, players, best.p, reason, evidence)

    def _shared_account(self, player: Player, change: Change) -> Finding:
        alike = [
            Lookalike(**self._gallery.player(other).model_dump(), likeness=round(p, 3))
            for other, p in change.resembles
        ]
        resembles, runner_up, *_ = [*alike, None, None]
        phrases, compared = _shown(
            habits(change.recent, change.earlier, self._gallery, self._names).differing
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

    def _dismissed(self, one: str, other: str) -> bool:
        return any(state == "dismissed" for _, state in self._cases(one, other))

    def _cases(self, one: str, other: str) -> list[tuple[str, str]]:
        """The kind and state of each case that links two people, under any of their merged accounts."""
        state_cache = self._state_cache
        return [
            (alert.kind, alert.state)
            for alert in (case.alert for case in state_cache.cases_on(one))
            if alert.kind in ("alias", "watchlist")
            and {state_cache.merged.get(player.id, player.id) for player in alert.players} == {one, other}
        ]


def _shown(
    shared: list[HabitComparison], against: Sequence[HabitComparison] = ()
) -> tuple[list[str], list[ComparedHabit]]:
    """What speaks `against` the alert is drawn too, since any two players share some habits."""
    best = sorted(shared, reverse=True)[:_HABITS_COMPARED]
    drawn = best + sorted(against, key=lambda habit: -habit.strength)[:_DIFFERENCES_COMPARED]
    compared = [ComparedHabit(habit=h.label, new=h.new, known=h.known, usual=h.usual) for h in drawn]
    return [habit.phrase for habit in best[:_HABITS_NAMED]], compared
