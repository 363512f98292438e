"""The envelope of a request: its JSON, token and transaction. `verb` is the topic's word for its name."""

import asyncio
import hmac
import json
import secrets
from collections.abc import Awaitable, Callable, Mapping
from typing import Any, NamedTuple, TypeAlias

import structlog
from pydantic_core import from_json, to_jsonable_python

from sidecar.errors import SidecarError
from sidecar.messages import Response

MAX_BYTES = 64 * 1024
_MAX_VERB = 64
_MAX_TRANSACTION = 128
_REMEMBERED = 1024

Handler: TypeAlias = Callable[[dict[str, Any]], Awaitable[Any]]
Transaction: TypeAlias = str | int | None

log = structlog.get_logger()


class _Route(NamedTuple):
    handler: Handler
    changes_state: bool
    remembers: bool


class _Call(NamedTuple):
    arguments: dict[str, Any]
    outcome: asyncio.Task[Response]


class RequestDispatcher:
    """Answers one game server's requests, or the fleet's. Handlers do not see `token` and `transaction`.

    The fleet's dispatcher is given the id of its `store`, which a request may name.
    """

    def __init__(self, admin_token: str | None = None, server: str = "", store: str | None = None) -> None:
        self._token, self._server, self._store = admin_token, server, store
        self._routes: dict[str, _Route] = {}
        self._transactions: dict[tuple[str, Transaction], _Call] = {}

    def register(
        self, verb: str, handler: Handler, *, changes_state: bool = False, remembers: bool = False
    ) -> None:
        """The handler returns the response's `data`, or raises `SidecarError` with its `error`.

        One that `remembers` its own transactions is given `transaction`, and is called for repeats too.
        """
        self._routes[verb] = _Route(handler, changes_state, remembers)

    async def answer(self, verb: str, payload: bytes) -> Response | None:
        """None for a verb that is too long to be repeated in a topic, and for a request to another store."""
        if len(verb) > _MAX_VERB:
            return None
        transaction: Transaction = None
        try:
            arguments = _read(payload)
            transaction = _take_transaction(arguments)
            token = arguments.pop("token", None)
            envelope = {**arguments, "transaction": transaction}
            if self._store and _take_store(arguments) not in (None, self._store):
                return None
            if verb not in self._routes:
                raise SidecarError(f"unknown request; the requests are: {', '.join(sorted(self._routes))}")
            if not self._routes[verb].changes_state:
                return await self._call(verb, arguments, transaction)
            self._check(token, verb, envelope)
            if self._routes[verb].remembers:
                arguments["transaction"] = transaction
                return await asyncio.shield(self._call(verb, arguments, transaction))
            return await self._call_once(verb, arguments, transaction)
        except SidecarError as error:
            return Response(verb=verb, status="error", error=str(error), transaction=transaction)

    def _check(self, token: object, verb: str, request: dict[str, Any]) -> None:
        given = token.encode() if isinstance(token, str) else b""
        proofs = (self._token, signature(self._token, self._server, verb, request)) if self._token else ()
        if not any(hmac.compare_digest(given, each.encode(errors="surrogateescape")) for each in proofs):
            raise SidecarError(
                "this request changes state: give as `token` the admin_token, or what `sidecar token` prints"
            )

    async def _call_once(self, verb: str, arguments: dict[str, Any], transaction: Transaction) -> Response:
        call = None if transaction is None else self._transactions.get((verb, transaction))
        if call is None or _has_failed(call):  # as when the store was locked: the repeat is a second try
            call = _Call(dict(arguments), asyncio.create_task(self._call(verb, arguments, transaction)))
            self._transactions[verb, transaction] = call
            if len(self._transactions) > _REMEMBERED:
                del self._transactions[next(iter(self._transactions))]
        elif call.arguments != arguments:
            raise SidecarError("this transaction was already used for a different request")
        return await asyncio.shield(call.outcome)  # losing the broker must not leave it half done

    async def _call(self, verb: str, arguments: dict[str, Any], transaction: Transaction) -> Response:
        try:
            data = to_jsonable_python(await self._routes[verb].handler(arguments), by_alias=True)
        except SidecarError as error:
            problem = str(error)
        except Exception:  # no request may stop the daemon
            log.exception("a request failed", verb=verb)
            problem = "the daemon failed to answer; its log says why"
        else:
            return Response(verb=verb, status="ok", data=data, transaction=transaction)
        return Response(verb=verb, status="error", error=problem, transaction=transaction)


def _has_failed(call: _Call) -> bool:
    return call.outcome.done() and (call.outcome.cancelled() or call.outcome.result().status == "error")


def _read(payload: bytes) -> dict[str, Any]:
    if len(payload) > MAX_BYTES:
        raise SidecarError(f"the request is longer than {MAX_BYTES} bytes")
    try:
        request = from_json(payload.removeprefix(b"\xef\xbb\xbf").strip() or b"{}", allow_inf_nan=False)
    except ValueError as error:
        raise SidecarError(f"the request is not JSON: {error}") from None
    if not isinstance(request, dict):
        raise SidecarError("the request must be a JSON object")
    return request


def _take_store(request: dict[str, Any]) -> str | None:
    store = request.pop("store", None)
    if store is None or isinstance(store, str):
        return store
    raise SidecarError("`store` must be text: the id of a store, as in `health`")


def _take_transaction(request: dict[str, Any]) -> Transaction:
    transaction: Transaction = request.pop("transaction", None)
    if type(transaction) not in (str, int, type(None)) or len(str(transaction)) > _MAX_TRANSACTION:
        raise SidecarError(f"`transaction` must be an integer or up to {_MAX_TRANSACTION} characters of text")
    return transaction


def signed(token: str, server: str, verb: str, arguments: Mapping[str, object]) -> dict[str, Any]:
    """Makes a request that proves the token without showing it. Its transaction makes a copy harmless."""
    request = {"transaction": secrets.token_hex(8), **arguments}
    request.pop("token", None)
    return {**request, "token": signature(token, server, verb, request)}


def signature(token: str, server: str, verb: str, request: Mapping[str, object]) -> str:
    """An HMAC of all that the request says, except its `token`."""
    text = json.dumps([server, verb, request], sort_keys=True, separators=(",", ":"))
    return "signed-1." + hmac.digest(token.encode(errors="surrogateescape"), text.encode(), "sha256").hex()
