"""A gateway whose daemons say what a test tells them to."""

from collections import Counter
from contextlib import asynccontextmanager
from itertools import combinations

from aiohttp.test_utils import TestClient, TestServer

from sidecar.answers import Fights, Lobby, Seat
from sidecar.console.web.app import build_app
from sidecar.console.web.gateway import Gateway
from sidecar.errors import SidecarError
from sidecar.matchmaking import Strength, balance
from sidecar.messages import Health, Status
from sidecar.mqtt import Address, Connected, Delivery, Subscriber
from tests.console.samples import player, skill


class Stage:
    """`answers` has, by verb, the data or an async function of the arguments. Other verbs get no answer."""

    def __init__(self, monkeypatch):
        self.answers = {"alerts": [], "lobby": lobby(match="")}
        self.asked = Counter()
        monkeypatch.setattr(Subscriber, "request", self._request)
        self.gateway = Gateway(Address(), None, "secret")
        self.gateway.hear(Connected())

    async def _request(self, server, verb, arguments, *, timeout):
        self.asked[verb] += 1
        if verb not in self.answers:
            raise SidecarError(f"server {server} did not answer `{verb}`")
        answer = self.answers[verb]
        return await answer(server=server, **arguments) if callable(answer) else answer

    def publish(self, server, *messages, retained=False):
        for message in messages:
            self.gateway.hear(Delivery(server, message.subtopic(), message, retained))

    def start(self, server="s", *, online=True, **health):
        status = Status(state="online" if online else "offline")
        self.publish(server, status, Health(**{"state": "live", "store": "one"} | health))

    def play(self, seats, **more):
        self.answers["lobby"] = lobby(seats, **more)
        self.answers["balance"] = balancer({each.id: each.skill.rating for each in seats if each.skill})

    @asynccontextmanager
    async def client(self):
        async with TestClient(TestServer(build_app(self.gateway))) as client:
            yield client

    async def page(self, path, status=200):
        async with self.client() as client:
            response = await client.get(path)
            assert response.status == status
            return await response.text()


def seat(name, rating=25.0, **more):
    rated = rating and skill(name, rating, sigma=3, t=60)
    fixed = {"bot": False, "team": None, "kills": 3, "deaths": 2, "skill": rated, "identity": None}
    return Seat(**player(name).model_dump(), **fixed | more)


def lobby(seats=(), *, match="m1", teams=None, fought=lambda one, other: (5, 5)):
    fights = [
        Fights(one=one.id, other=other.id, seen=seen, expected=expected)
        for one, other in combinations(seats, 2)
        for seen, expected in [fought(one, other)]
    ]
    played = {"game": "q3", "map": "dm1", "mode": "ffa", "has_teams": any(each.team for each in seats)}
    return Lobby(match=match, t=65, players=list(seats), teams=teams, fights=fights, **played).model_dump()


def balancer(ratings):
    """The real search, over ratings that the test may change."""

    async def answer(ids, teams, tolerance=0.05, server=None):
        strengths = [Strength(ratings.get(each, 25), 3) for each in ids]
        sides = {ids.index(each): side for side, team in enumerate(teams) for each in team}
        split = balance(strengths, [], sides, tolerance=tolerance, size_gap=1)
        return {
            "teams": [
                {
                    "players": [{"index": at} for at in team],
                    "rating": sum(strengths[at].rating for at in team) / len(team),
                    "p_win": p_win,
                }
                for team, p_win in zip(split.teams, (split.p_win, 1 - split.p_win), strict=True)
            ]
        }

    return answer
