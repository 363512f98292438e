"""What is kept: each account's habits, and which accounts have played side by side."""

from collections.abc import Sequence
from functools import lru_cache
from itertools import pairwise
from typing import TypeAlias
from zlib import crc32

import numpy as np
from msgspec import Struct
from msgspec.structs import replace
from numpy.typing import NDArray

from sidecar.match.aggregates import Fact
from sidecar.records import Aggregate, MatchHeader

Floats: TypeAlias = NDArray[np.float64]
Mask: TypeAlias = NDArray[np.bool_]
Codes: TypeAlias = NDArray[np.uint32]

HALF_LIFE_MATCHES = 80
KEPT_SAMPLES = 40
KEPT_GROUNDS = 24
MAX_HABITS = 512

_FADE = 0.5 ** (1 / HALF_LIFE_MATCHES)
_CODE, _VALUE = np.dtype("<u4"), np.dtype("<f2")
_VALUE_BITS = np.dtype("<u2")
with np.errstate(invalid="ignore"):
    _HALF_FLOATS = np.arange(1 << 16, dtype=_VALUE_BITS).view(_VALUE).astype(np.float64)
    """Every value that can be stored, by its bits. Looking one up is faster than converting it."""


@lru_cache(maxsize=16_384)
def code_of(habit: str) -> int:
    """Habits are stored under a checksum of their names, so renaming one discards what is known of it."""
    return crc32(habit.encode("utf-8", "replace"))


class FeatureVector(Struct, frozen=True):
    """A value for each habit, as two packed arrays. `weight` is the evidence: one long match is nearly 1."""

    weight: float
    codes: bytes
    values: bytes

    @classmethod
    def of(cls, weight: float, codes: Codes, values: Floats) -> "FeatureVector":
        """Only the most marked habits are kept, as a log can invent weapons without end."""
        kept = values.nonzero()[0]
        if len(kept) > MAX_HABITS:
            kept = greatest(np.abs(values), MAX_HABITS)
        return cls(float(weight), codes[kept].astype(_CODE).tobytes(), values[kept].astype(_VALUE).tobytes())

    @classmethod
    def of_rows(cls, weights: Sequence[float], codes: Codes, table: Floats) -> list["FeatureVector"]:
        """`of` for each row, in a few NumPy calls."""
        if len(codes) > MAX_HABITS:
            return [cls.of(weight, codes, row) for weight, row in zip(weights, table, strict=True)]
        kept = table != 0
        packed_codes = codes.astype(_CODE)[kept.nonzero()[1]].tobytes()
        packed_values = table[kept].astype(_VALUE).tobytes()
        spans = pairwise([0, *kept.sum(axis=1).cumsum().tolist()])
        wide, narrow = _CODE.itemsize, _VALUE.itemsize
        return [
            cls(weight, packed_codes[start * wide : end * wide], packed_values[start * narrow : end * narrow])
            for weight, (start, end) in zip(weights, spans, strict=True)
        ]


def greatest(values: Floats, most: int) -> NDArray[np.intp]:
    """The places of the greatest, in order. Of equals, the first are taken."""
    least = np.partition(values, -most)[-most]
    taken: NDArray[np.bool_] = values > least
    taken[(values == least).nonzero()[0][: most - np.count_nonzero(taken)]] = True
    return taken.nonzero()[0]


def codes_in(vectors: Sequence[FeatureVector]) -> Codes:
    return np.frombuffer(b"".join([vector.codes for vector in vectors]), _CODE)


def _values_in(vectors: Sequence[FeatureVector]) -> Floats:
    return _HALF_FLOATS.take(np.frombuffer(b"".join([vector.values for vector in vectors]), _VALUE_BITS))


def unpack(vectors: Sequence[FeatureVector]) -> tuple[NDArray[np.intp], Codes, Floats]:
    """For every habit of every sketch: the sketch's place, the code and the value."""
    sizes = np.array([len(vector.codes) for vector in vectors], dtype=np.intp) // _CODE.itemsize
    return np.arange(len(vectors)).repeat(sizes), codes_in(vectors), _values_in(vectors)


def pooled_weights(past: FeatureVector | None, latest: FeatureVector | None) -> tuple[float, float]:
    """What the past and the latest match each count for. The past fades only as new play replaces it."""
    if latest is None:
        return past.weight if past else 0.0, 0.0
    return past.weight * _FADE if past else 0.0, latest.weight


def _blend(past: FeatureVector | None, latest: FeatureVector) -> FeatureVector:
    if past is None:
        return latest
    earlier, later = pooled_weights(past, latest)
    codes, values = codes_in((past, latest)), _values_in((past, latest))
    split = len(past.codes) // _CODE.itemsize
    values[:split] *= earlier
    values[split:] *= later
    order = codes.argsort(kind="stable")
    codes = codes[order]
    starts = first_of_each(codes).nonzero()[0]
    total = earlier + later
    return FeatureVector.of(total, codes[starts], np.add.reduceat(values[order], starts) / total)


def first_of_each(ordered: Codes) -> NDArray[np.bool_]:
    """Where each run of equal codes begins. With a sort, it is several times as fast as `np.unique`."""
    first = np.empty(len(ordered), dtype=bool)
    first[:1] = True
    np.not_equal(ordered[1:], ordered[:-1], out=first[1:])
    return first


class MapContext(Struct, frozen=True):
    """An account's play on one map in one mode: against the others there, and as plain shares."""

    habits: FeatureVector
    shares: FeatureVector


class Sample(Struct, frozen=True):
    """One account in one match, by view. `serial` numbers the matches, as many logs have no dates.

    A `doubtful` match was unlike the account's own profile, and joins none of its means.
    """

    serial: int
    views: dict[str, FeatureVector]
    grounds: dict[str, MapContext] = {}
    doubtful: bool = False
    own_fit: float | None = None
    """The log ratio that it was played by the account's owner, if there was a profile to judge by."""


class Profile(Struct, frozen=True):
    """`views` are fading means over all matches. `samples` and `grounds` are the last few, oldest first."""

    views: dict[str, FeatureVector]
    samples: tuple[Sample, ...]
    first_serial: int
    matches: int
    grounds: dict[str, MapContext] = {}


def ground_of(header: MatchHeader) -> str:
    return f"{header.mode}/{header.map}"


def extended(profile: Profile | None, sample: Sample) -> Profile:
    kept = replace(sample, grounds={})
    if profile is None:
        return Profile(sample.views, (kept,), sample.serial, 1, sample.grounds)
    profile = replace(profile, samples=(*profile.samples, kept)[-KEPT_SAMPLES:], matches=profile.matches + 1)
    if sample.doubtful:
        return profile
    blended = {view: _blend(profile.views.get(view), vector) for view, vector in sample.views.items()}
    grounds = dict(profile.grounds)
    for name, new in sample.grounds.items():
        old = grounds.pop(name, None)
        grounds[name] = (
            MapContext(_blend(old.habits, new.habits), _blend(old.shares, new.shares)) if old else new
        )
    return replace(profile, views=profile.views | blended, grounds=dict([*grounds.items()][-KEPT_GROUNDS:]))


def _fold_sample(profile: Profile | None, sample: Sample, _: MatchHeader) -> Profile:
    return extended(profile, sample)


def _fold_fact(_: Fact | None, row: Fact, __: MatchHeader) -> Fact:
    return row


PROFILES = Aggregate("identity-profiles", Sample, Profile, _fold_sample)
"""Scoped by game."""

COMPANY = Aggregate("identity-company", Fact, Fact, _fold_fact, unordered=True)
"""Keyed by two accounts, the lower id first, that played at the same time and so are two people."""
