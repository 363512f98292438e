"""Fits the server's own model again from what is stored. The result depends on the knowledge alone."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from statistics import NormalDist
from typing import Literal, get_args

import msgspec
import numpy as np

from sidecar.analysis.skill.examples import LOOKS, StoredExample
from sidecar.analysis.skill.features import FEATURES, EvidenceSource
from sidecar.analysis.skill.model import Part, RapidModel, model_for, model_name, own_model
from sidecar.analysis.skill.rating import NEWCOMER, RATINGS, ModeKind, is_regular, scope
from sidecar.analysis.skill.train import Examples, contest, deal, fit, left_out
from sidecar.state import StateCache

MIN_REGULARS = 12
"""Twice what `train` asks for, since nobody reads the figures before this model serves."""
_MAX_REGULARS = 100
"""Bounds the time for which the logs wait."""
_LEAST_GAP, _MOST_GAP = 25, 500


class _LastTry(msgspec.Struct, frozen=True):
    """Stored beside the model. It outlives an erasure, and so tells that a model was withdrawn."""

    format: Literal[1] = 1
    matches: int = 0
    had_model: bool = False


@dataclass(slots=True)
class Refit:
    """`note` is always to be stored, and `model` if there is one. `verdicts` are for the log."""

    note: bytes = b""
    model: bytes | None = None
    taught_by: set[str] = field(default_factory=set)
    inherits: bool = False
    """Part of the model before lives on in it, and with that part what its teachers taught."""
    verdicts: dict[str, str] = field(default_factory=dict)


def note_name(game: str) -> str:
    return f"skill-refit/{game}"


def refit(state_cache: StateCache, game: str) -> Refit | None:
    """None unless one is due. It falls due by the count of matches learned, so a replay meets it too."""
    if not _is_due(state_cache, game):
        return None
    own, found = own_model(state_cache, game), Refit()
    if own is None or not own.labelled:
        kept = own.parts if own else {}
        if won := _challenge(state_cache, game, found):
            found.model, found.inherits = RapidModel(1, kept | won).encode(), bool(kept.keys() - won.keys())
    found.note = msgspec.json.encode(_LastTry(1, state_cache.settled_matches(), bool(found.model or own)))
    return found


def _is_due(state_cache: StateCache, game: str) -> bool:
    try:
        last = msgspec.json.decode(state_cache.models.get(note_name(game), b"{}"), type=_LastTry)
    except (msgspec.DecodeError, UnicodeDecodeError):
        return True
    withdrawn = last.had_model and model_name(game) not in state_cache.models
    gap = min(max(last.matches // 2, _LEAST_GAP), _MOST_GAP)
    return withdrawn or state_cache.settled_matches() >= last.matches + gap


def _challenge(state_cache: StateCache, game: str, found: Refit) -> dict[EvidenceSource, Part]:
    """The parts that beat those in use. Notes the verdicts and the teachers in `found`."""
    table, regulars, won = state_cache.table(LOOKS, game), _regulars(state_cache, game), {}
    for source in FEATURES:
        looks = {
            player: own for player in regulars if (all_ := table.get(player)) and (own := all_.of(source))
        }
        looks = dict(list(looks.items())[:_MAX_REGULARS])
        if len(looks) < MIN_REGULARS:
            continue
        part, verdict = _fit(source, looks, regulars, model_for(state_cache, game).parts.get(source))
        found.verdicts[source] = f"{len(looks)} regulars, {verdict}"
        if part:
            won[source] = part
            found.taught_by |= looks.keys()
    # An account may be parted from its person, and erased alone.
    found.taught_by |= {
        account for account, person in state_cache.merged.items() if person in found.taught_by
    }
    return won


def _regulars(state_cache: StateCache, game: str) -> dict[str, float]:
    """Ratings by results alone, so that no model learns its own opinions. The latest to play are first."""
    tables = [state_cache.table(RATINGS, scope(game, kind)) for kind in get_args(ModeKind)]
    found = []
    for player, _ in state_cache.table(LOOKS, game).states:
        careers = [table.get(player) or NEWCOMER for table in tables]
        matches, weight = sum(c.matches for c in careers), sum(c.results.weight for c in careers)
        if is_regular(matches, weight):
            rating = sum(c.results.values for c in careers) / weight
            found.append((-max(c.date for c in careers), -matches, player, rating))
    return {player: rating for *_, player, rating in sorted(found)}


def _fit(
    source: EvidenceSource,
    looks: Mapping[str, list[StoredExample]],
    ratings: Mapping[str, float],
    in_use: Part | None,
) -> tuple[Part | None, str]:
    people = sorted(looks, key=lambda player: (ratings[player], player))
    skills = [NormalDist().inv_cdf((place + 0.5) / len(people)) for place in range(len(people))]
    rows = [
        (look.features(), look.amount, skills[place], 1 / len(looks[player]), place)
        for place, player in enumerate(people)
        for look in looks[player]
    ]
    examples = Examples(source, *(np.array(column) for column in zip(*rows, strict=True)))
    outcome = contest(examples, left_out(examples, deal(examples)), in_use)
    return fit(examples) if outcome.won else None, str(outcome)
