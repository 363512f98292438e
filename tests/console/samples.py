from sidecar.console.board import Board
from sidecar.ids import name_id
from sidecar.messages import Alert, Candidate, Identity, MatchSummary, Player, Skill, Standing, Teams
from sidecar.mqtt import Delivery


def player(name):
    return Player(id=name_id(name), name=name, verified=False)


def skill(name, rating=1500, match="m1", **more):
    fixed = {"observed_s": 60, "sigma": 120, "tier": "intermediate", "basis": [], "game": "q3"}
    return Skill(player=player(name), rating=rating, match=match, mode_kind="ffa", **fixed | more)


def identity(name, like, p=0.9, match="m1", **more):
    candidates = [Candidate(**player(like).model_dump(), p=p)]
    return Identity(
        player=player(name), observed_s=60, candidates=candidates, p_new=1 - p, basis=[], match=match, **more
    )


def teams(*groups, confidence=0.95, match="m1", **more):
    groups = [[player(name) for name in group] for group in groups]
    return Teams(groups=groups, confidence=confidence, match=match, **more)


def summary(*names, match="m1", t=600):
    players = [
        Standing(**player(name).model_dump(), bot=False, team=None, kills=kills, deaths=2)
        for kills, name in enumerate(names)
    ]
    return MatchSummary(game="q3", map="dm1", mode="ffa", players=players, match=match, t=t, final=True)


def alert(case, *names, revision=1, state="open", reason="They spared each other.", **more):
    players = [player(name) for name in names]
    fixed = {"kind": "pact", "p": 0.97, "evidence": {}}
    return Alert(case=case, revision=revision, state=state, players=players, reason=reason, **fixed | more)


def heard(*messages, board=None, server="s", retained=False):
    board = board or Board(connected=True)
    for message in messages:
        board.hear(Delivery(server, message.subtopic(), message, retained))
    return board
