"""How often the tap's guess at a fatal hit is right: python -m tools.measure.tap_inference"""

import tempfile
from collections import Counter
from pathlib import Path

from sidecar.events import Hurt, Kill, WeaponChange
from tests.support.openarena import Bot, Match, playing
from tests.support.tapped import CVARS, events_of, put_tap

CHARACTERS = ("Sarge", "Grunt", "Major", "Kyonshi", "Merman", "Ayumi", "Liz", "Sergei")
MAPS = ("oa_dm1", "oa_dm4", "aggressor", "kaos2", "oa_shouse", "wrackdm17")
WEAPONS = {"gauntlet", "machinegun", "shotgun", "grenade", "rocket", "lightning", "railgun", "plasma", "bfg"}
WEAPONS |= {"nail", "proximity_mine", "chaingun"}


def fatal_hits(events):
    """Each kill by a weapon, the hit just before it (or None), and the weapon that the killer held."""
    last_hit, held = {}, {}
    for event in events:
        if isinstance(event, Hurt):
            last_hit[event.victim] = event
        elif isinstance(event, Kill) and event.weapon in WEAPONS:
            hit = last_hit.pop(event.victim, None)
            yield event, hit if hit and hit.t == event.t else None, held.get(event.attacker)
        elif isinstance(event, WeaponChange):
            held[event.slot] = event.weapon


def agrees(kill, hit):
    return bool(hit) and (hit.attacker, hit.weapon, hit.means) == (kill.attacker, kill.weapon, kill.means)


def main():
    with tempfile.TemporaryDirectory() as folder:
        log = put_tap(Path(folder))
        matches = [Match(name, [Bot(character) for character in CHARACTERS], minutes=5) for name in MAPS]
        with playing(Path(folder), matches, fast=True, cvars=CVARS) as arena:
            arena.finish(600)
        found = list(fatal_hits(events_of(log.read_bytes())))
    print(len(found), "kills:", Counter((kill.weapon, kill.means) for kill, _, _ in found))
    print("attacker, weapon and means right:", sum(agrees(kill, hit) for kill, hit, _ in found))
    print("held weapon right:", sum(kill.weapon == held for kill, _, held in found))
    print("and no splash:", sum(kill.weapon == held and kill.means != "splash" for kill, _, held in found))
    for kill, hit, _ in found:
        if not agrees(kill, hit):
            print(kill, hit, sep="\n  ")


if __name__ == "__main__":
    main()
