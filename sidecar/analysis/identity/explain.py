"""Says in words which habits two players share, and in which they differ. A phrase follows "Each"."""

from collections.abc import Iterable
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from sidecar.analysis.identity.profiles import Codes, Floats, code_of


class HabitComparison(NamedTuple):
    """The greater is the one to name first: one that an admin can watch for, then the more marked."""

    telling: bool
    strength: float
    phrase: str
    label: str
    """The phrase for more of it, which is the way that the three numbers run, in units of its spread."""
    new: float
    known: float
    usual: float


class Explanation(NamedTuple):
    """What speaks for two accounts being one person, and what against."""

    shared: list[HabitComparison]
    differing: list[HabitComparison]


# Groups that only repeat another's things, or that nobody could check, are left out.
_TELLING = {
    "class": "{often} plays as {thing}",
    "weapon": "{often} fights with {thing}",
    "buys": "{often} buys {thing}",
    "first_buy": "{often} buys {thing} first",
    "buy_order": "{often} buys {thing}",
    "throws": "{often} throws {thing}",
    "hits": "{often} hits opponents in the {thing}",
    "range": "{often} fights at {thing} range",
    "item": "{often} picks up {thing}",
    "first_item": "{often} goes for {thing} first after respawning",
    "speed": "{often} {thing}",
    "heading": "{often} runs {thing}",
    "posture": "{often} {thing}",
    "shot_range": "{often} shoots from {thing} range",
}
_PHRASES = _TELLING | {
    "wounds": "is {often} hit in the {thing}",
    "item_order": "{often} picks up {thing}",
    "push": "{often} moves {thing}",
    "turn_step": "{often} turns in steps of about {thing} degrees",
    "turn_change": "{often} makes a turn that {thing}",
    "key_hold": "{often} keeps {thing}",
    "key_order": "{often} changes from {thing}",
    "course": "{often} {thing} when running",
    "jump_gap": "{often} leaves {thing} seconds between jumps",
    "room_stay": "{often} spends {thing} seconds in one part of the map",
    "route": "{often} {thing} on the way through the map",
    "sweep_size": "{often} turns {thing} degrees in one sweep",
    "sweep_speed": "{often} turns at {thing} degrees a second",
    "flick_end": "{often} makes a flick that {thing}",
    "aim_error": "{often} fires {thing} degrees off the target",
    "aim_height": "{often} aims at the {thing}",
    "reaction": "{often} fires {thing} seconds after seeing someone",
}
_SPANS = {
    "blow_gap": "{often} goes {thing} between hits",
    "return_to_fight": "{often} takes {thing} to get back into a fight after dying",
    "pickup_gap": "{often} goes {thing} between pickups",
    "pickup_after_death": "{often} takes {thing} to pick something up after dying",
    "pickup_after_kill": "{often} takes {thing} to pick something up after a kill",
}
_WHOLE = {
    "means:headshot": "{often} lands headshots",
    "means:melee": "{often} fights hand to hand",
    "means:splash": "{often} does splash damage",
    "follow_up:another weapon, same fight": "{often} switches weapons in mid-fight",
    "follow_up:another weapon, another fight": "{often} switches weapons between fights",
    "rate:kills": "gets {more} kills than others",
    "rate:deaths": "dies {more_often} than others",
    "rate:blows": "lands {more} hits than others",
    "rate:blows_taken": "takes {more} hits than others",
    "rate:blows_returned": "{often} returns fire",
    "rate:revenges": "{often} takes revenge on their last killer",
    "rate:self_harm": "{often} hurts themselves",
    "rate:suicides": "{often} kills themselves",
    "rate:fatal_accidents": "{often} dies by accident",
    "rate:pickups": "picks up {more} items than others",
    "rate:throws": "throws {more} grenades than others",
    "rate:room_changes": "covers {more} parts of the map a minute than others",
    "rate:heals": "heals {more_often} than others",
    "rate:assists": "gets {more} assists than others",
}
_TECHNIQUES = {
    "fire_hold": "often holds fire for {thing} seconds",
    "fire_pause": "often waits {thing} seconds after a {setting}",
    "choice": "often chooses {thing} when it is {setting}",
    "shake": "often shakes {thing} degrees with {setting}",
    "stance": "often fights {thing}",
    "footwork": "often {thing}",
}
_MORE = {"often": "often", "more": "more", "more_often": "more often"}
_LESS = {"often": "seldom", "more": "fewer", "more_often": "less often"}


@lru_cache(maxsize=4096)
def phrase_of(name: str, *, more: bool) -> str | None:
    """A habit in words, for someone who does it more, or less, than others. None if it has no plain words."""
    words = _MORE if more else _LESS
    group, _, thing = name.partition(":")
    thing = thing.replace("_", " ")
    if name in _WHOLE:
        return _WHOLE[name].format(**words)
    if group in _PHRASES:
        return _PHRASES[group].format(thing=thing, **words)
    if group in _SPANS:
        return _SPANS[group].format(thing=_span(int(thing)), **words)
    if group.startswith("aim/") and thing == "hits":
        weapon = group.removeprefix("aim/").replace("_", " ") or "their shots"
        return f"is {'more' if more else 'less'} accurate than others with {weapon}"
    if group == "input":
        return f"is {'high' if more else 'low'} on the input measure '{thing}'"
    return None


def _span(lower_edge: int) -> str:
    return {0: "under a second", 64: "over a minute"}.get(
        lower_edge, f"{lower_edge} to {2 * lower_edge} seconds"
    )


def technique_phrase(name: str) -> str | None:
    """The same for a habit of the `technique` view, which is named `kind/setting:thing`."""
    group, _, thing = name.partition(":")
    kind, _, setting = group.partition("/")
    if kind not in _TECHNIQUES:
        return None
    return _TECHNIQUES[kind].format(thing=thing.replace("_", " "), setting=setting.replace("_", " "))


def compare_habits(
    codes: Codes, names: Iterable[str], new: Floats, known: Floats, usual: Floats
) -> Explanation:
    """Of each group, the habit in which both stand out most in the same way, and in opposite ways.

    `new` and `known` are deviations from `usual`, and all three are in units of each habit's spread.
    """
    name_of = {code_of(name): name for name in names}
    named = [name_of.get(code) for code in codes.tolist()]
    marks = np.minimum(np.abs(new), np.abs(known)) * np.sign(new)
    numbers = np.column_stack([new + usual, known + usual, usual]).round(2)
    shared, differing = marks * (new * known > 0), marks * (new * known < 0)
    return Explanation(_most_marked(named, shared, numbers), _most_marked(named, differing, numbers))


def _most_marked(names: list[str | None], marks: Floats, numbers: Floats) -> list[HabitComparison]:
    """A mark is positive for more of a habit, and negative for less."""
    # A faint habit tells nothing, however easy it is to watch for.
    marked = np.abs(marks).max(initial=0.0) / 3
    best: dict[str, HabitComparison] = {}
    for name, mark, row in zip(names, marks.tolist(), numbers.tolist(), strict=True):
        if name and mark and (phrase := phrase_of(name, more=mark > 0)):
            group = name.partition(":")[0].partition("/")[0]
            telling, label = bool(group in _TELLING and mark >= marked), phrase_of(name, more=True) or phrase
            habit = HabitComparison(telling, abs(mark), phrase, label, *row)
            best[group] = max(habit, best.get(group, habit))
    return list(best.values())
