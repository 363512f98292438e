"""The `nickname` view on invented names, disguised at random in the ways that players use."""

from math import log
from random import Random

import numpy as np
import pytest

from sidecar.analysis.identity.nickname import NicknameView
from sidecar.analysis.identity.params import default_params
from sidecar.analysis.identity.profiles import Profile
from sidecar.analysis.identity.views import Probe
from sidecar.match.aggregates import ACCOUNTS, Account
from sidecar.state import StateCache
from tests.analysis.identity.test_analysis import play
from tests.support.regulars import history, match, renamed

STRONG, LITTLE = 4.5, 3.0
ALPHABETS = {
    "latin": ("bdfgkmnprstvz", "aeiou"),
    "accented": ("bčdgkłmñřšt", "áeíöu"),
    "cyrillic": ("бвгдзкмнпрст", "аеиоу"),
    "greek": ("βγδζκμνπρτ", "αειο"),
}


def invented(dice, alphabet="latin"):
    consonants, vowels = ALPHABETS[alphabet]
    return "".join(each + dice.choice(vowels) for each in dice.sample(consonants, 5)).title()


def swapped(plain, fancy):
    table = dict(zip(plain, fancy, strict=True))
    return lambda name, dice: "".join(table.get(c, c) if dice.random() < 0.7 else c for c in name)


def shifted(first):
    return lambda name, _: "".join(chr(first + ord(c) - ord("a")) for c in name.lower())


ANY_ALPHABET = {
    "tag": lambda name, dice: dice.choice(["[TAG]%s", "%s (afk)", "-=FoX=- %s", "eSp|%s", "【神】%s"]) % name,
    "case": lambda name, dice: "".join(dice.choice([c.upper(), c.lower()]) for c in name),
    "digits": lambda name, dice: name + dice.choice(["", "_", " #"]) + str(dice.randrange(2000)),
    "ornaments": lambda name, dice: dice.choice(["xX%sXx", "xX_%s_Xx", "★%s★", "꧁%s꧂", "%s™", "🔥%s"]) % name,
    "spaced": lambda name, dice: dice.choice(" _-").join(name),
    "stretched": lambda name, _: name + name[-1] * 3,
    "cut": lambda name, dice: name[: -dice.randint(1, 2)],
    "invisible": lambda name, _: name[:3] + "\u200b" + name[3:],
    "struck out": lambda name, _: "".join(c + "\u0336" for c in name),
}
LATIN_ONLY = {
    "leet": lambda name, dice: swapped("aeiost", "431057")(name[:-1], dice) + name[-1],
    "symbols": swapped("as", "@$"),
    "cyrillic look-alikes": swapped("aeopBKMPT", "аеорВКМРТ"),
    "greek look-alikes": swapped("aiopvBKMNPTZ", "αιορνΒΚΜΝΡΤΖ"),
    "accents": swapped("aeiouns", "äéîøüñš"),
    "full width": shifted(0xFF41),
    "fraktur": shifted(0x1D586),
    "circled": shifted(0x24D0),
    "squared": shifted(0x1F170),
}


class Server:
    def __init__(self, *worn):
        self.state_cache, self.known = StateCache(), {}
        self.view = NicknameView(self.state_cache, "arena", default_params())
        self.change(dict(enumerate(worn)))

    def change(self, worn):
        for number, names in worn.items():
            player, names = f"a-{number:06}", (names,) if isinstance(names, str) else names
            account = names and Account(names[-1], True, False, True, 0, 0, names)
            self.state_cache.table(ACCOUNTS).put((player, ""), account)
            self.known[player] = account and Profile.of({})
        self.known = {player: profile for player, profile in sorted(self.known.items()) if profile}
        self.view.fit(self.known, [f"a-{number:06}" for number in worn], 0)

    def ratios(self, name):
        return self.view.score([Probe(None, {}, names=(name,))])[0]


def crowd(count, seed=0):
    dice = Random(seed)
    return [invented(dice) for _ in range(count)]


@pytest.mark.parametrize(
    ("alphabet", "disguise"),
    [(a, d) for a in ALPHABETS for d in ANY_ALPHABET] + [("latin", d) for d in LATIN_ONLY],
)
def test_a_disguised_name_points_to_its_wearer_above_all_others(alphabet, disguise):
    dice = Random(alphabet + disguise)
    names = [invented(dice, alphabet) for _ in range(60)]
    server = Server(*names)
    for at, name in enumerate(names[:15]):
        worn = (ANY_ALPHABET | LATIN_ONLY)[disguise](name, dice)
        ratios = server.ratios(worn)
        assert ratios[at] > STRONG, (name, worn)
        assert np.delete(ratios, at).max() < ratios[at] - 1.5, (name, worn)


@pytest.mark.parametrize(
    ("known", "worn"),
    [
        ("Владимир", "Vladimir"),
        ("Δημήτρης", "Dimitris"),
        ("暗夜猎手", "[CN]暗夜猎手2"),
        ("그림자전사", "★그림자전사★"),
        ("الصقر الأسود", "الصقر_الأسود 7"),
        ("Ren\\xe9gat", "Renégat"),
        ("Killswitch", "KiIIswitch"),
        ("Mr.Pinkerton", "MrPinkerton"),
        ("[Shadowfax]", "shadowfax"),
        ("NaVi.Shadowfax", "FaZe | Shadowfax"),
        ("Nightcrawler", "Nihgtcrawler"),
    ],
)
def test_other_real_ways_to_rewrite_a_name(known, worn):
    assert Server(known, *crowd(100)).ratios(worn)[0] > STRONG


def test_every_name_that_an_account_has_worn_counts():
    server = Server(("Shadowfax", "Brego"), *crowd(60))
    assert server.ratios("Shadowfax")[0] > STRONG
    (clue,) = server.view.explain(Probe(None, {}, names=("sh4dowfax",)), "a-000000")
    assert "earlier" in clue.text
    assert clue.weight == server.ratios("sh4dowfax")[0]


@pytest.mark.parametrize("style", ["[Wolfpack]%s", "Wolfpack %s", "%s.Wolfpack", "Wolfpack%s", "WP|%s"])
@pytest.mark.parametrize("members", [1, 2, 6, 50])
def test_a_shared_tag_counts_for_nothing(style, members):
    server = Server(*(style % name for name in crowd(members, 1)), *crowd(30))
    assert server.ratios(style % "Newcomer").max() <= 0


def test_a_tag_without_brackets_is_learned_from_the_server():
    server = Server(*(f"Wolfpack {name}" for name in ("Shadowfax", "Rob", *crowd(8))), *crowd(30, 1))
    assert server.ratios("Shadowfax")[0] > STRONG
    assert server.ratios("Wolfpack Bob").max() <= 0
    assert server.ratios("Wolfpack").max() <= 0


@pytest.mark.parametrize(
    "name", ["Player", "UnnamedPlayer", "Unknown Soldier", "(2)Player", "[x]Padawan", "...", "1234"]
)
def test_a_default_name_is_no_evidence(name):
    assert not Server(name, *crowd(30)).ratios(name).any()


def test_a_short_or_common_name_counts_for_little():
    assert 0 < Server("Bob", *crowd(30)).ratios("Bob")[0] < LITTLE
    snipers = ["Sniper", "sniper", "SNIPER", "[A]Sniper", "xXSniperXx", "ProSniper"]
    assert Server(*snipers, *crowd(30)).ratios("Sniper").max() < 1
    assert Server(*["Sniper"] * 40, *crowd(30)).ratios("Sniper").max() <= 0


def test_a_name_stays_rare_though_its_wearer_has_had_several_guids():
    assert Server(*["Shadowfax"] * 5, *crowd(30)).ratios("Shadowfax")[:5].min() > STRONG


@pytest.mark.parametrize("visitors", [2, 5, 20, 500])
def test_a_numbered_series_links_nobody(visitors):
    server = Server(*(f"Visitor{n}" for n in range(visitors)), *crowd(30))
    assert server.ratios(f"Visitor{visitors}").max() <= 0


def test_chance_likenesses_among_thousands_of_names_stay_below_the_odds_against_them():
    server = Server(*crowd(4000))
    assert max(server.ratios(name).max() for name in crowd(200, 1)) < log(4000) - 2


def test_a_new_name_speaks_mildly_against_and_no_name_is_proof():
    name = "The Incomparable Zarathustra"
    ratios = Server(name, *crowd(30)).ratios(name)
    assert -1 < ratios[1:].min() == ratios[1:].max() < 0
    assert ratios[0] - log(31) < 3


def test_the_order_of_changes_and_erasures_leaves_no_trace():
    dice = Random(5)
    pool = [style % name for name in crowd(6) for style in ("%s", "%s7", "Clan %s", "xX%sXx")]
    server, worn = Server(), {}
    for _ in range(300):
        step = {dice.randrange(50): tuple(dice.sample(pool, dice.randrange(3))) or None}
        server.change(step)
        server.ratios(dice.choice(pool))
        worn |= step
    fresh = Server()
    fresh.change(worn)
    assert all((server.ratios(name) == fresh.ratios(name)).all() for name in pool)


def test_any_text_is_a_name():
    dice = Random(6)
    ranges = [(32, 127), (32, 0x600), (32, 0xD7FF), (0x1D000, 0x1FAFF)]
    names = [
        "".join(chr(dice.randrange(*dice.choice(ranges))) for _ in range(dice.choice([0, 1, 3, 12, 128])))
        for _ in range(150)
    ]
    server = Server(*names)
    assert all(np.isfinite(server.ratios(name)).all() for name in names)


@pytest.mark.parametrize(("style", "linked"), [(0, True), (1, False)])
def test_play_that_speaks_against_outweighs_a_regulars_name(style, linked):
    state_cache = StateCache()
    play(history(styles=renamed("Ada", "Shadowfax")), state_cache)
    _, alerts = play(match(renamed("Ada", "[X]5hadowfax", style), 10), state_cache)
    standing = [a for a in {alert.case: alert for alert in alerts}.values() if a.state != "retracted"]
    assert len(standing) == linked
    assert all("same name apart from" in alert.reason for alert in standing)
