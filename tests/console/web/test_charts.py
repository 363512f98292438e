import re
from html import unescape

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from sidecar.alert_kinds import KINDS, kind_of
from sidecar.answers import Habit, Played
from sidecar.console.web.charts.evidence import evidence, habits
from sidecar.console.web.charts.ratings import rating_history
from tests.support.evidence import AWKWARD_NAMES, alert_of

CHART = "<figure>"


def words(picture):
    """What a screen reader is given."""
    spoken = re.sub(r"<svg[^>]*aria-hidden.*?</svg>", "", str(picture), flags=re.S)
    return " ".join(unescape(re.sub(r"<[^>]*>", " ", spoken)).split())


def played(rating, sigma=2.0, mode_kind="ffa", date=0.0):
    where = {
        "match": "m",
        "server": "s",
        "game": "quake",
        "map": "yard",
        "name": "Ada",
        "kills": 1,
        "deaths": 1,
    }
    return Played(**where, mode_kind=mode_kind, date=date, dated=True, rating=rating, sigma=sigma)


@pytest.mark.parametrize(
    ("kind", "said"),
    [
        ("pact", ["Expected 12. Seen 1.", "yard0 Expected 5.2. Seen 0. Look at 0:41 3:10"]),
        ("feeding", ["Times Ada died to Bo", "Expected 10. Seen 24.", "62:05"]),
        ("team-betrayal", ["their own team", "yard3 Expected 6. Seen 15."]),
        ("alias", ["Bo 91%", "Cy runner-up 7%", "Nobody known 2%", "railgun both more", "dying both less"]),
        ("alias", ["Dies they differ", "head mostly one", "new +2.1, known +1.8"]),
        ("watchlist", ["Bo banned 91%"]),
        ("account-sharing", ["now +1.0, before -0.8", "Cy 0.31", "It goes both ways"]),
        ("smurf", ["Ada 39.2 ± 3.9", "Typical newcomer 22.0", "Ada 75%", "Typical newcomer 44%"]),
    ],
)
def test_a_picture_says_its_numbers_in_words_too(kind, said):
    text = words(evidence(alert_of(kind)))
    assert [phrase for phrase in said if phrase not in text] == []


def test_clues_come_first_with_the_strongest_on_top_and_then_what_speaks_against():
    clues = [
        {"view": "play", "text": "plays alike", "weight": 0.7},
        {"view": "timing", "text": "plays at other hours", "weight": -1.4},
        {"view": "role", "text": "worth nothing", "weight": 0.01},
        {"view": "settings", "text": "same rare skin", "weight": 3.0, "one_in": 40},
        {"view": "nickname", "text": "<b>same name", "weight": 900.0},
    ]
    picture = evidence(alert_of("alias", clues=clues))
    text, times = words(picture), "\N{MULTIPLICATION SIGN}"
    said = [
        f"same name Very strong {times}1,000+",
        f"Same rare skin About 1 in 40 players Strong {times}20",
        f"Plays alike Weak {times}2 What speaks against",
        "Plays at other hours Moderate \N{DIVISION SIGN}4.1",
        "Who is Ada",
    ]
    assert sorted(said, key=text.index) == said
    assert "orth nothing" not in text
    assert "<b>same" not in picture
    assert "What speaks" not in evidence(alert_of("alias", clues=[]))


def test_bars_are_in_proportion():
    picture = evidence(alert_of("pact", expected=40, seen=10, matches=[]))
    expected, seen = map(float, re.findall(r'width="([\d.]+)%"', picture))
    assert expected == 4 * seen > 0


def test_held_fire_leads_when_it_says_more_and_a_match_may_lack_it():
    sight = {"chances": 35, "fired": 4, "expected": 33}
    matches = [{"expected": 5, "seen": 4}, {"expected": 5, "seen": 4, "sight": sight}]
    text = words(evidence(alert_of("pact", expected=10, seen=8, sight=sight, matches=matches)))
    assert text.startswith("Times they fired, of 35")
    assert "Expected 33. Seen 4. Fights with each other: 10 expected, 8 seen." in text
    assert "No sightings logged" in text
    assert words(evidence(alert_of("pact", expected=50, seen=0, sight=sight))).startswith("Fights with")


def test_a_group_is_shown_pair_by_pair():
    pairs = [{"players": ids, "expected": 11, "seen": 2} for ids in (["n-0", "n-1"], ["n-0", "n-erased"])]
    text = words(evidence(alert_of("pact", pairs=pairs)))
    assert text.endswith("1 of 2 pairs. Ada and Bo Expected 11. Seen 2.")


@pytest.mark.parametrize("kind", KINDS)
def test_names_stay_text_and_nothing_needs_a_loose_policy(kind):
    picture = evidence(alert_of(kind, (AWKWARD_NAMES[0], AWKWARD_NAMES[1], AWKWARD_NAMES[4])))
    assert ("visits since then" if kind == "arrival" else CHART) in picture
    assert not re.search("<img|<script|style=|</style|\u202e", picture)


def test_an_unknown_kind_shows_its_plain_facts():
    text = words(evidence(alert_of("speed-hack", top_speed=900.5, note="<b>", nested={"a": 1})))
    assert text.endswith("top speed 900.5 note <b> nested: a 1")
    assert kind_of("speed-hack").title == "Speed hack"
    assert kind_of("\u202e").title == "Alert"


@pytest.mark.parametrize("kind", KINDS)
def test_missing_evidence_or_players_give_the_fallback(kind):
    for missing in ({"evidence": {}}, {"players": []}):
        assert CHART not in evidence(alert_of(kind).model_copy(update=missing))


def test_huge_evidence_gives_a_small_picture():
    match = {"map": "x" * 9999, "expected": 1, "seen": 1, "look_at": [1] * 99}
    habit = {"habit": "x" * 9999, "new": 1, "known": 1, "usual": 0}
    for alert in (
        alert_of("pact", matches=[match] * 999),
        alert_of("alias", compared=[habit] * 999),
        alert_of("new", **{f"{n}" * 999: "x" * 999 for n in range(999)}),
    ):
        assert len(evidence(alert)) < 25_000


def _leaves(value):
    for key, inner in value.items() if isinstance(value, dict) else enumerate(value):
        yield value, key
        if isinstance(inner, dict | list):
            yield from _leaves(inner)


@settings(max_examples=150, deadline=None)
@given(st.sampled_from(list(KINDS)), st.data())
def test_no_value_anywhere_in_the_evidence_breaks_a_picture(kind, data):
    alert = alert_of(kind)
    holder, key = data.draw(st.sampled_from(list(_leaves(alert.evidence))))
    holder[key] = data.draw(st.sampled_from([None, [], {}, "", "\ud800", 0, 10**5000]) | st.floats())
    alert.p = data.draw(st.floats())
    picture = evidence(alert)
    assert picture.encode().startswith(b'<div class="pic">')
    assert not re.search(r'="[^"]*\b(nan|inf)\b', picture)


def test_history_runs_from_old_to_new_for_each_kind_of_mode():
    newest_first = [played(31, 2), played(None, None), played(20, mode_kind="team"), played(25, 7)]
    picture = rating_history(newest_first)
    assert re.findall('aria-label="The rating went (.*?)"', picture) == [
        "from 25.0 ± 7.0 to 31.0 ± 2.0 over 2 matches.",
        "from 20.0 ± 2.0 to 20.0 ± 2.0 over 1 match.",
    ]
    first, last = (float(p.split(",")[1]) for p in re.search('pic-line" points="(.*?)"', picture)[1].split())
    assert last < first
    assert "1970" not in picture


def test_a_long_history_is_thinned_and_dated():
    picture = rating_history([played(25 + n % 7, date=(9000 - n) * 86_400.0) for n in range(5000)])
    assert len(picture) < 8000
    assert "1994-08-23" in picture


def test_nothing_to_draw_says_so():
    assert "No rating yet" in rating_history([played(float("nan")), played(1e300)])
    assert "No habit stands out" in habits([Habit(game="", habit="", phrase="", value=float("inf"), usual=0)])


def test_a_habit_leans_the_way_it_differs_from_the_usual():
    own = [Habit(game="quake", habit="", phrase="seldom jumps", value=0.5, usual=2)]
    assert "Seldom jumps : -1.5 against the usual player" in words(habits(own))
    assert float(re.search(r'cx="([\d.]+)%"', habits(own))[1]) < 50
