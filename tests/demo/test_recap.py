from sidecar.demo.recap import Comparison, Recap
from sidecar.demo.recording import OLD_NAME
from sidecar.messages import Candidate, Identity, MatchSummary, Player, Skill, Standing, Teams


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


def test_wrong_answers_are_shown_as_they_are():
    guess = Candidate(**player("Major"), p=0.7)
    recap = Recap()
    for message in [
        teams("ffa", ["Liz"], ["Major", "Sarge"]),
        summary("ffa", Liz=None, Major=None, Sarge=None),
        teams("tdm", ["Sarge", "Liz"], ["Major"]),
        summary("tdm", Liz="red", Major="red", Sarge="blue"),
        skill("Sarge", 10),
        skill("Penguin", 30),
        Identity(player=player("Stranger"), observed_s=60, candidates=[guess], p_new=0.3, basis=[]),
        Identity(player=player("Sarge"), observed_s=60, candidates=[], p_new=1, basis=[]),
    ]:
        recap.hear(message)

    assert list(recap.comparisons()) == [
        Comparison("Identity", "Stranger is: Major 70%, someone new 30%", f"Stranger is {OLD_NAME}"),
        Comparison("Teams", "Liz, Sarge v Major", "Liz, Major v Sarge"),
        Comparison("Skill", "best first: Penguin, Sarge", "bot levels: Sarge 5, Penguin 1"),
    ]


def test_nothing_is_claimed_that_was_not_heard():
    assert list(Recap().comparisons()) == []
