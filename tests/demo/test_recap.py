from sidecar.demo.narrator import Comparison, DemoRecap
from sidecar.demo.recording import NEW_NAME, NEWCOMER, OLD_NAME, PACT
from sidecar.messages import Alert, MatchSummary, Player, Skill, Standing, Teams


def player(name):
    return {"id": name.lower(), "name": name, "verified": False}


def summary(match, **teams):
    players = [
        Standing(**player(name), bot=True, team=team, kills=1, deaths=1) for name, team in teams.items()
    ]
    return MatchSummary(match=match, game="openarena", map="oa_dm3", mode="any", players=players)


def teams(match, *groups):
    return Teams(match=match, confidence=0.9, groups=[[Player(**player(n)) for n in side] for side in groups])


def skill(name, rating):
    return Skill(
        player=player(name), observed_s=60, rating=rating, sigma=1, tier="novice", basis=[],
        game="openarena", mode_kind="ffa",
    )  # fmt: skip


def alert(kind, *names, state="open"):
    return Alert(
        kind=kind, case="".join(names), revision=1, state=state, p=0.7, reason="", evidence={},
        players=[Player(**player(name)) for name in names],
    )  # fmt: skip


def test_wrong_answers_are_shown_as_they_are():
    recap = DemoRecap()
    for message in [
        teams("ffa", ["Liz"], ["Major", "Sarge"]),
        summary("ffa", Liz=None, Major=None, Sarge=None),
        teams("tdm", ["Sarge", "Liz"], ["Major"]),
        summary("tdm", Liz="red", Major="red", Sarge="blue"),
        skill("Sarge", 10),
        skill("Penguin", 30),
        skill(NEWCOMER, 40),
        alert("alias", NEW_NAME, "Major"),
        alert("pact", *PACT),
        alert("pact", "Liz", "Sarge"),
        alert("pact", *PACT, state="retracted"),
    ]:
        recap.hear(message)

    assert list(recap.comparisons()) == [
        Comparison("Identity", f"alias alert: {NEW_NAME} is Major (70%)", f"{NEW_NAME} is {OLD_NAME}"),
        Comparison("Pact", "pact alert: Liz and Sarge (70%)", " and ".join(PACT)),
        Comparison("Teams", "Liz, Sarge v Major", "Liz, Major v Sarge"),
        Comparison("Skill", "best first: Penguin, Sarge", "bot levels: Sarge 5, Penguin 2"),
        Comparison("Newcomer", f"{NEWCOMER} is rated 40.0 ± 1.0: novice", "bot level 1 of 5"),
    ]


def test_nothing_is_claimed_that_was_not_heard():
    assert [each.found for each in DemoRecap().comparisons()] == ["no alias alert", "no pact alert"]
