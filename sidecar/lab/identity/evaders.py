"""Bans some regulars of a real log and brings them back on new accounts, while the rest play on.

The real pipeline judges them, and every view's scores are kept, so that other weights can be tried at once.
"""

import random
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import reduce
from string import ascii_lowercase

from sidecar.alert_kinds import kind_of
from sidecar.analysis.identity.analysis import Comparison, IdentityAnalysis
from sidecar.analysis.identity.params import IdentityParams
from sidecar.analysis.identity.scoring import Scores
from sidecar.analysis.protocol import AnalysisResult, MatchSnapshot
from sidecar.ids import account_id, digest, name_id
from sidecar.lab.identity.alerts import MATCHES_IN_A_ROW, players_of
from sidecar.lab.identity.guesses import Guess
from sidecar.lab.recorded import Person, RecordedMatch, branched, play_again
from sidecar.settings import AnalysisSettings
from sidecar.state import StateCache, Watch

SAME_NAME, NEAR_NAME, NEW_NAME = DISGUISES = ("the same name", "a similar name", "a new name")
STRANGER, NAMESAKE, AWAY = "a stranger", "a stranger under a banned name", "stays away"
CUTS = (0.5, 0.6, 0.7)
"""The shares of a log that are learned. At each, a regular tries another disguise."""
_FUTURE_SHARE = 0.3
_FOLDS = 4
_NAME_EDITS = ("{}7", "_{}_", "TAG|{}", "{}.old", "The{}")


@dataclass(slots=True)
class Newcomer:
    """A regular on a new account, and what was made of their first matches on it."""

    person: str
    disguise: str
    played: int = 0
    guesses: list[Guess] = field(default_factory=list)
    links: set[tuple[str, str]] = field(default_factory=set)
    """The kind of each alert that linked them to a known account, and that account's person."""
    retracted: set[tuple[str, str]] = field(default_factory=set)

    @property
    def named(self) -> set[str]:
        return {person for _, person in self.links}


def stage_evaders(
    matches: Sequence[RecordedMatch],
    settings: AnalysisSettings,
    people: Mapping[str, str] | None = None,
    params: IdentityParams | None = None,
) -> list[Newcomer]:
    """Each quarter of the regulars in turn is banned, and another is forgotten and returns as strangers.

    Accounts under one name are taken for one person, and so are the names that `people` gives one label.
    Client settings and addresses stay as they were logged. At the last cut, the strangers also take the names
    of the banned, who stay away.
    """
    names = {p.id: p.name for match in matches for p in match.people if p.remembered and not p.bot}
    person_of = {account: (people or {}).get(name, name) for account, name in names.items()}
    learned, found, done = StateCache(), list[Newcomer](), 0
    for turn, cut in enumerate(int(len(matches) * share) for share in CUTS):
        for _ in play_again(matches[done:cut], settings, learned):
            pass
        past, future, done = matches[:cut], matches[cut:][: int(len(matches) * _FUTURE_SHARE) + 1], cut
        before, after = (_attendance(part, person_of) for part in (past, future))
        regulars = sorted(p for p in before if min(before[p], after[p]) >= MATCHES_IN_A_ROW)
        for fold in range(_FOLDS):
            banned, strangers = regulars[fold::_FOLDS], regulars[(fold + 1) % _FOLDS :: _FOLDS]
            plan = {p: DISGUISES[(turn + regulars.index(p)) % len(DISGUISES)] for p in banned}
            plan |= dict.fromkeys(strangers, STRANGER)
            last = {person_of[p.id]: p for match in past for p in match.people if p.id in person_of}
            # Without GUIDs the same name is the same account, so there an evader has to change it a little.
            plan |= {p: NEAR_NAME for p in banned if plan[p] == SAME_NAME and not last[p].account}
            wears = {p: _disguised(last[p], disguise) for p, disguise in plan.items()}
            found += _Staging(settings, params, person_of, plan, wears).play(future, learned)
            if turn == len(CUTS) - 1:
                pairs = zip(strangers, (last[p] for p in banned if last[p].account), strict=False)
                wears = {p: _disguised(model, SAME_NAME) for p, model in pairs}
                plan = dict.fromkeys(banned, AWAY) | dict.fromkeys(wears, NAMESAKE)
                found += _Staging(settings, params, person_of, plan, wears).play(future, learned)
    return found


def guesses_on(newcomers: Sequence[Newcomer]) -> list[Guess]:
    """Half on evaders and half on strangers. Namesakes are left out, as they are staged far too often."""
    return [guess for each in newcomers if each.disguise != NAMESAKE for guess in each.guesses]


def _attendance(matches: Sequence[RecordedMatch], person_of: Mapping[str, str]) -> Counter[str]:
    return Counter(person_of[p.id] for match in matches for _, p in players_of(match) if p.id in person_of)


def _disguised(last: Person, disguise: str) -> Person:
    dice = random.Random(last.id + disguise)
    if disguise == SAME_NAME:
        name = last.name
    elif disguise == NEAR_NAME:
        dropped = dice.randrange(len(last.name))
        spellings = (last.name, last.name.swapcase(), last.name[:dropped] + last.name[dropped + 1 :])
        name = dice.choice(_NAME_EDITS).format(dice.choice(spellings))
    else:
        name = "".join(dice.choices(ascii_lowercase, k=dice.randint(5, 10))).capitalize()
    account = last.account and digest("again", last.account) * 2
    return replace(last, id=(account and account_id(account)) or name_id(name), name=name, account=account)


class _Staging(IdentityAnalysis):
    """One run of the later matches, in which the people of `plan` wear its disguises."""

    def __init__(
        self,
        settings: AnalysisSettings,
        params: IdentityParams | None,
        person_of: Mapping[str, str],
        plan: Mapping[str, str],
        wears: Mapping[str, Person],
    ) -> None:
        super().__init__(settings, params)
        self._settings, self._person_of, self._plan = settings, person_of, plan
        self._wears = wears
        self._newcomers = {worn.id: Newcomer(person, plan[person]) for person, worn in wears.items()}

    def play(self, future: Sequence[RecordedMatch], learned: StateCache) -> list[Newcomer]:
        if not (waiting := self._newcomers):
            return []
        altered = (replace(match, people=tuple(map(self._dressed, match.people))) for match in future)
        for match, steps in play_again(altered, self._settings, self._state(learned), analyses=[self]):
            for alert in (case.alert for step in steps for case in step.cases):
                if kind_of(alert.kind).same_person and (newcomer := waiting.get(alert.players[0].id)):
                    known = alert.players[1].id
                    link = alert.kind, self._person_of.get(known, known)
                    newcomer.links.add(link)
                    (newcomer.retracted.add if alert.state == "retracted" else newcomer.retracted.discard)(
                        link
                    )
            for account in {person.id for _, person in players_of(match)} & waiting.keys():
                waiting[account].played += 1
            waiting = {account: each for account, each in waiting.items() if each.played < MATCHES_IN_A_ROW}
            if not waiting:
                break
        return list(self._newcomers.values())

    def conclude(self, lobby: MatchSnapshot) -> AnalysisResult:
        comparison = Comparison(lobby, self._params, final=True)
        people = [self._person_of.get(known, known) for known in comparison.gallery.ids]
        for at, subject in enumerate(comparison.subjects):
            newcomer = self._newcomers.get(subject.id)
            if newcomer and subject.has_played and newcomer.played < MATCHES_IN_A_ROW:
                by_view, log_prior = comparison.scores
                own = Scores({view: each[[at]] for view, each in by_view.items()}, log_prior[[at]])
                newcomer.guesses.append(Guess(own, people, newcomer.person))
        return comparison.result()

    def _dressed(self, person: Person) -> Person:
        who = self._person_of.get(person.id, "")
        if self._plan.get(who) == AWAY:  # the others still need their opponent
            return replace(person, name=f"Bot {person.id}", account=None, bot=True)
        worn = self._wears.get(who)
        return replace(person, id=worn.id, name=worn.name, account=worn.account) if worn else person

    def _state(self, learned: StateCache) -> StateCache:
        staged = {account: self._plan[p] for account, p in self._person_of.items() if p in self._plan}
        forgotten = {account for account, disguise in staged.items() if disguise in (STRANGER, NAMESAKE)}
        known = reduce(branched, forgotten, branched(learned))
        known.cases.update(
            {k: c for k, c in learned.cases.items() if forgotten.isdisjoint(c.alert.mentions())}
        )
        known.watched = dict.fromkeys(staged.keys() - forgotten, Watch("banned"))
        return known
