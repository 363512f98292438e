import asyncio

from sidecar.mqtt import Requests
from sidecar.store import StoreUnavailable


def test_a_transaction_that_failed_is_tried_again_and_then_acts_once():
    tries = []

    async def act(request):
        tries.append(request)
        if len(tries) == 1:
            raise StoreUnavailable("the store is locked")
        return len(tries)

    async def ask_thrice():
        requests = Requests("sesame")
        requests.register("act", act, changes_state=True)
        return [await requests.answer("act", b'{"token": "sesame", "transaction": "t"}') for _ in range(3)]

    assert [each.data for each in asyncio.run(ask_thrice())] == [None, 2, 2]
