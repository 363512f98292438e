"""Answers to `request/<verb>`."""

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


def signed(token: str, server: str, verb: str, arguments: Mapping[str, object]) -> dict[str, Any]:
    """It always has a transaction, so a copy of it does not act again."""
    request = {"transaction": secrets.token_hex(8), **arguments}
    request.pop("token", None)
    return {**request, "token": signature(token, server, verb, request)}


def signature(token: str, server: str, verb: str, request: Mapping[str, object]) -> str:
    """`request` is all but its `token`."""
    text = json.dumps([server, verb, request], sort_keys=True, separators=(",", ":"))
    return "signed-1." + hmac.digest(token.encode(errors="surrogateescape"), text.encode(), "sha256").hex()


MAX_BYTES = 64 * 1024
_MAX_VERB = 64
_MAX_TRANSACTION = 128
_REMEMBERED = 1024

Handler: TypeAlias = Callable[[dict[str, Any]], Awaitable[Any]]
Transaction: TypeAlias = str | int | None

log = structlog.get_logger()


class _Verb(NamedTuple):
    handler: Handler
    changes_state: bool
    remembers: bool


class _Act(NamedTuple):
    arguments: dict[str, Any]
    outcome: asyncio.Task[Response]


class Requests:
    """A game server's verbs, or the fleet's. A handler gets the request without `token` and `transaction`.

    The fleet's are given the id of their `store`, which a request may name.
    """

    def __init__(self, admin_token: str | None = None, server: str = "", store: str | None = None) -> None:
        self._token, self._server, self._store = admin_token, server, store
        self._verbs: dict[str, _Verb] = {}
        self._acts: dict[tuple[str, Transaction], _Act] = {}

    def register(
        self, verb: str, handler: Handler, *, changes_state: bool = False, remembers: bool = False
    ) -> None:
        """The handler returns the response's `data`, or raises `SidecarError` with its `error`.

        One that `remembers` its own transactions is given `transaction`, and is called for repeats too.
        """
        self._verbs[verb] = _Verb(handler, changes_state, remembers)

    async def answer(self, verb: str, payload: bytes) -> Response | None:
        """None for a verb that is too long to be repeated in a topic, and for a request to another store."""
        if len(verb) > _MAX_VERB:
            return None
        transaction: Transaction = None
        try:
            arguments = _read(payload)
            transaction = _take_transaction(arguments)
            token = arguments.pop("token", None)
            signed = {**arguments, "transaction": transaction}
            if self._store and _take_store(arguments) not in (None, self._store):
                return None
            if verb not in self._verbs:
                raise SidecarError(f"unknown verb; the verbs are: {', '.join(sorted(self._verbs))}")
            if not self._verbs[verb].changes_state:
                return await self._call(verb, arguments, transaction)
            self._check(token, verb, signed)
            if self._verbs[verb].remembers:
                arguments["transaction"] = transaction
                return await asyncio.shield(self._call(verb, arguments, transaction))
            return await self._act_once(verb, arguments, transaction)
        except SidecarError as error:
            return Response(verb=verb, status="error", error=str(error), transaction=transaction)

    def _check(self, token: object, verb: str, request: dict[str, Any]) -> None:
        given = token.encode() if isinstance(token, str) else b""
        proofs = (self._token, signature(self._token, self._server, verb, request)) if self._token else ()
        if not any(hmac.compare_digest(given, each.encode(errors="surrogateescape")) for each in proofs):
            raise SidecarError(
                "this verb changes state: give as `token` the admin_token, or what `sidecar token` prints"
            )

    async def _act_once(self, verb: str, arguments: dict[str, Any], transaction: Transaction) -> Response:
        act = None if transaction is None else self._acts.get((verb, transaction))
        if act is None or _has_failed(act):  # as when the store was locked: the repeat is a second try
            act = _Act(dict(arguments), asyncio.create_task(self._call(verb, arguments, transaction)))
            self._acts[verb, transaction] = act
            if len(self._acts) > _REMEMBERED:
                del self._acts[next(iter(self._acts))]
        elif act.arguments != arguments:
            raise SidecarError("this transaction was already used for a different request")
        return await asyncio.shield(act.outcome)  # losing the broker must not leave it half done

    async def _call(self, verb: str, arguments: dict[str, Any], transaction: Transaction) -> Response:
        try:
            data = to_jsonable_python(await self._verbs[verb].handler(arguments), by_alias=True)
        except SidecarError as error:
            problem = str(error)
        except Exception:  # no request may stop the daemon
            log.exception("a request failed", verb=verb)
            problem = "the daemon failed to answer; its log says why"
        else:
            return Response(verb=verb, status="ok", data=data, transaction=transaction)
        return Response(verb=verb, status="error", error=problem, transaction=transaction)


def _has_failed(act: _Act) -> bool:
    return act.outcome.done() and (act.outcome.cancelled() or act.outcome.result().status == "error")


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
