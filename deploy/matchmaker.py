"""An example matchmaker that knows only MQTT. It splits a queue into lobbies, each with two fair teams.

    pip install aiomqtt
    python matchmaker.py --size 4 ID ID ID+ID ID

An ID is a player's id, GUID or SteamID. Whoever has waited longest comes first, and + joins a party.
It asks the whole fleet, so it needs no server's name. The password of --user is read from MQTT_PASSWORD.
"""

import argparse
import asyncio
import json
import os
import sys
import uuid
from contextlib import suppress
from typing import Any

import aiomqtt

FLEET = "sidecar/_fleet"
PATIENCE_S = 4
TRIES = 3


async def ask(client: aiomqtt.Client, verb: str, **request: object) -> Any:
    """Every subscriber gets every response, so ours is found by its transaction."""
    transaction = uuid.uuid4().hex
    await client.subscribe(f"{FLEET}/response/{verb}", qos=1)
    payload = json.dumps(request | {"transaction": transaction})
    for _ in range(TRIES):  # a daemon that dies takes its requests with it, and another gets the repeat
        await client.publish(f"{FLEET}/request/{verb}", payload, qos=1)
        with suppress(TimeoutError):
            async with asyncio.timeout(PATIENCE_S):
                async for message in client.messages:
                    response = json.loads(message.payload)
                    if response["transaction"] == transaction:
                        return response
    raise TimeoutError


async def main(options: argparse.Namespace) -> str | None:
    parties = [entry.split("+") for entry in options.queue]
    ids = [player for party in parties for player in party]
    ratings = {"game": options.game, "mode_kind": options.mode_kind}
    login = {"username": options.user, "password": os.environ.get("MQTT_PASSWORD")}
    async with aiomqtt.Client(options.host, options.port, **login) as client:
        response = await ask(
            client, "lobbies", ids=ids, parties=parties, size=options.size, balance=True, **ratings
        )
    if response["status"] != "ok":
        return f"Refused: {response['error']}"

    def listed(players: list[dict[str, Any]]) -> str:
        return " ".join(ids[player["index"]] for player in players)

    # A real matchmaker would now send each lobby to a game server.
    for number, lobby in enumerate(response["data"]["lobbies"], 1):
        print(f"Lobby {number}, rated {lobby['rating']:.1f}")
        for colour, team in zip(("red", "blue"), lobby["teams"], strict=True):
            print(f"  {colour} ({team['p_win']:.0%} to win): {listed(team['players'])}")
    print(f"Waiting: {listed(response['data']['waiting']) or 'nobody'}")
    return None


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("queue", nargs="+", metavar="ID")
    parser.add_argument("--size", type=int, default=8, help="players in a lobby")
    parser.add_argument("--game", help="needed if the fleet has ratings for several games")
    parser.add_argument("--mode-kind", choices=["ffa", "team"], help="needed if it has ratings for both")
    parser.add_argument("--host", default="127.0.0.1")
    parser.add_argument("--port", type=int, default=1883)
    parser.add_argument("--user")
    try:
        sys.exit(asyncio.run(main(parser.parse_args())))
    except aiomqtt.MqttError as error:
        sys.exit(f"The broker cannot be used: {error}")
    except TimeoutError:
        sys.exit("No answer: is `sidecar run` on this broker, and has the broker shared subscriptions?")
