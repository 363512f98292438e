"""Brings each person of a log back as a newcomer: once a stranger, and once on the watchlist."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import pairwise

from sidecar.analysis.identity.alerts import MIN_KNOWN_FOR_ALERTS, NEW_FOR_MATCHES
from sidecar.analysis.identity.alerts_watchlist import watch_chances
from sidecar.analysis.identity.gallery import Gallery, Probe
from sidecar.analysis.identity.profiles import PROFILES, Profile, Sample, extended
from sidecar.lab.recorded import branched
from sidecar.records import MatchRecord
from sidecar.state import StateCache

WATCHED = 20
_CUTS = (0.3, 0.45, 0.6, 0.8, 1.0)
_NEW_ACCOUNT_EVERY = 4


@dataclass(frozen=True, slots=True)
class Newcomer:
    """The highest chances that one new account reached in all the matches for which it counts as new."""

    person: str
    watched: int
    as_stranger: float
    """Of being any watched player, when the person is unknown."""
    as_watched: float | None
    """Of being themselves, when they are watched. None if they were not known well enough to be."""


def newcomers(records: Sequence[MatchRecord]) -> Iterator[Newcomer]:
    """Profiles come from before a cut, and newcomers from between it and the next. Nobody has an alibi."""
    state_cache = StateCache()
    for start, end in pairwise(int(len(records) * share) for share in _CUTS):
        past, future = records[:start], [_samples(record) for record in records[start:]]
        if not past:
            continue
        game = past[-1].header.game
        played = Counter(player for record in past for player in _samples(record))
        for record in past:
            state_cache.learn(record)
        everyone = Gallery.of(state_cache, game)
        all_watched = _most_regular(everyone, played)
        for person in sorted({player for match in future[: end - start] for player in match}):
            without = Gallery.of(branched(state_cache, person), game) if person in played else everyone
            watched = _most_regular(without, played)
            if len(without.ids) < MIN_KNOWN_FOR_ALERTS:
                continue
            own = [match[person] for match in future if person in match]
            for first in range(
                0, sum(person in match for match in future[: end - start]), _NEW_ACCOUNT_EVERY
            ):
                looks = [partial(_evidence, *look) for look in _looks(own[first:][:NEW_FOR_MATCHES])]
                wrong = watch_chances(without, watched, looks)[:, [without.column[p] for p in watched]].max()
                right = None
                if person in all_watched:
                    right = float(
                        watch_chances(everyone, all_watched, looks)[:, everyone.column[person]].max()
                    )
                yield Newcomer(person, len(watched), float(wrong), right)


def _looks(samples: Sequence[Sample]) -> Iterator[tuple[Profile | None, Sample]]:
    profile = None
    for sample in samples:
        yield profile, sample
        profile = extended(profile, sample)


def _evidence(past: Profile | None, latest: Sample, view: str) -> Probe:
    return past.views.get(view) if past else None, latest.views.get(view)


def _most_regular(gallery: Gallery, played: Counter[str]) -> list[str]:
    return sorted(gallery.ids, key=lambda player: -played[player])[:WATCHED]


def _samples(record: MatchRecord) -> dict[str, Sample]:
    rows = (row for row in record.rows if row.aggregate is PROFILES)
    return {r.key[0]: r.data for r in rows if isinstance(r.data, Sample) and not r.key[0].startswith("x-")}
