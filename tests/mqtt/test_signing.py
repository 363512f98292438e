import json

from sidecar.mqtt import Requests
from sidecar.mqtt.requests import signed


async def test_a_signed_request_hides_the_token_acts_once_and_is_good_for_nothing_else():
    acts = []

    async def act(arguments):
        acts.append(arguments)

    async def status(request, server="s", verb="forget"):
        return (await servers[server].answer(verb, json.dumps(request).encode())).status

    servers = {name: Requests("sécret", name) for name in "st"}
    for requests in servers.values():
        for verb in ("forget", "opt-in"):
            requests.register(verb, act, changes_state=True)
    arguments = {"ids": ["Åda 🎮"], "opt_out": False}
    request = signed("sécret", "s", "forget", arguments)
    assert "cret" not in json.dumps(request)
    refused = [
        await status(request, server="t"),
        await status(request, verb="opt-in"),
        await status(request | {"ids": ["Bo"]}),
        await status(request | {"transaction": "another"}),
        await status(signed("other", "s", "forget", arguments)),
    ]
    assert (refused, acts) == (["error"] * 5, [])
    assert (await status(request), await status(request), acts) == ("ok", "ok", [arguments])
