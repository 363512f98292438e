"""An example matchmaker that knows only MQTT. It splits a queue into lobbies, each with two fair teams.

    pip install aiomqtt
    python matchmaker.py --size 4 ID ID ID+ID ID

An ID is a player's id, GUID or SteamID. Whoever has waited longest comes first, and + joins a party.
"""

import argparse
import asyncio
import json
import sys
import uuid
from typing import Any

import aiomqtt

PATIENCE_S = 10


async def ask(client: aiomqtt.Client, server: str, verb: str, **request: object) -> Any:
    """Every subscriber gets every response, so ours is found by its transaction."""
    transaction = uuid.uuid4().hex
    await client.subscribe(f"sidecar/{server}/response/{verb}", qos=1)
    payload = json.dumps(request | {"transaction": transaction})
    await client.publish(f"sidecar/{server}/request/{verb}", payload, qos=1)
    async with asyncio.timeout(PATIENCE_S):
        while True:
            response = json.loads((await anext(client.messages)).payload)
            if response["transaction"] == transaction:
                return response


async def main(options: argparse.Namespace) -> str | None:
    parties = [entry.split("+") for entry in options.queue]
    ids = [player for party in parties for player in party]
    async with aiomqtt.Client(options.host, options.port) as client:
        response = await ask(
            client, options.server, "lobbies", ids=ids, parties=parties, size=options.size, balance=True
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
    parser.add_argument("--server", default="game", help="the server's name in the topics")
    parser.add_argument("--host", default="127.0.0.1")
    parser.add_argument("--port", type=int, default=1883)
    try:
        sys.exit(asyncio.run(main(parser.parse_args())))
    except aiomqtt.MqttError as error:
        sys.exit(f"The broker cannot be used: {error}")
    except TimeoutError:
        sys.exit("No answer: is `sidecar run` on this broker, under this server name?")
