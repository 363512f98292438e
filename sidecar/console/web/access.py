"""The guards: which site a request comes from, and who sent it."""

import math
import time
from collections import deque
from collections.abc import Callable
from typing import TypeVar
from urllib.parse import urlencode

from aiohttp import web
from aiohttp.typedefs import Handler

from sidecar.console.web import passes
from sidecar.console.web.app import STATIC
from sidecar.console.web.guesses import Guesses
from sidecar.console.web.policy import Policy, Role, is_loopback, origin_of
from sidecar.console.web.rendering import page, problem
from sidecar.console.web.visitor import Visitor, admit

_Found = TypeVar("_Found")
_LOOKING = ("GET", "HEAD")
_DOORS = ("/sign-in", "/sign-out")
_PROXY_HEADERS = ("Forwarded", "X-Forwarded-For", "X-Forwarded-Host", "X-Forwarded-Proto", "X-Real-IP", "Via")
_KNOWN_COOKIES = 256


class TooManyGuessesError(Exception):
    def __init__(self, wait_s: float) -> None:
        self.wait_s = math.ceil(wait_s)
        super().__init__(f"Too many wrong tokens. Try again in {self.wait_s} s.")


class Access:
    def __init__(self, policy: Policy) -> None:
        self.policy = policy
        self.files = frozenset(f"/static/{file.name}" for file in STATIC.iterdir())
        self._guesses = Guesses()
        self._known: deque[str] = deque(maxlen=_KNOWN_COOKIES)

    def try_token(self, request: web.Request, token: str) -> Role | None:
        return self._guess(request, lambda: self.policy.role_of(token))

    def issue(self, role: Role, name: str) -> str:
        self._known.append(passes.issue(self.policy.tokens[role], name, time.time()))
        return self._known[-1]

    def try_cookie(self, request: web.Request, cookie: str) -> tuple[Role, str] | None:
        """A cookie can be made from a guess, so it counts as one, until it has been seen to be good."""
        if not passes.is_current(cookie, time.time()):
            return None
        if cookie in self._known:
            return passes.holder(cookie, self.policy.tokens)
        if holder := self._guess(request, lambda: passes.holder(cookie, self.policy.tokens)):
            self._known.append(cookie)
        return holder

    def _guess(self, request: web.Request, check: Callable[[], _Found | None]) -> _Found | None:
        client, now = _client(request), time.monotonic()
        if wait_s := self._guesses.wait_s(client, now):
            raise TooManyGuessesError(wait_s)
        if (found := check()) is None:
            self._guesses.missed(client, now)
        return found


ACCESS = web.AppKey("access", Access)


def cookie_name(request: web.Request) -> str:
    """Browsers share a host's cookies among its ports."""
    port = request.headers.get("Host", "").rpartition(":")[2]
    return f"sidecar-{port}" if port.isascii() and port.isdigit() else "sidecar"


@web.middleware
async def check_site(request: web.Request, handler: Handler) -> web.StreamResponse:
    """The refusals are plain text, since the other site may be able to read them."""
    policy, host = request.app[ACCESS].policy, request.headers.get("Host", "")
    if not policy.answers_to(host):
        raise web.HTTPForbidden(
            text="The console does not answer to this name. To use it, set console.url to this address."
        )
    if request.method not in _LOOKING:
        own = {policy.origin, origin_of(f"http://{host}"), origin_of(f"https://{host}")}
        origin, site = request.headers.get("Origin"), request.headers.get("Sec-Fetch-Site")
        if (origin is not None and origin not in own) or site not in (None, "same-origin", "none"):
            raise web.HTTPForbidden(
                text="This form came from another site, so nothing was done. Behind a proxy, set console.url."
            )
    return await handler(request)


@web.middleware
async def check_visitor(request: web.Request, handler: Handler) -> web.StreamResponse:
    access = request.app[ACCESS]
    if request.method in _LOOKING and request.path in access.files:
        return await handler(request)
    try:
        visitor = _by_bearer(request, access) or _by_cookie(request, access)
    except TooManyGuessesError as error:
        return _turn_away(request, 429, "Wait a moment", str(error), {"Retry-After": str(error.wait_s)})
    response = await _let_in(request, handler, visitor or _by_place(request, access.policy))
    name = cookie_name(request)
    if not visitor and name in request.cookies and name not in response.cookies and not response.prepared:
        response.del_cookie(name)  # or an open page would go on guessing with it
    return response


async def _let_in(request: web.Request, handler: Handler, visitor: Visitor | None) -> web.StreamResponse:
    if visitor:
        admit(request, visitor)
    if request.path in _DOORS and request.app[ACCESS].policy.tokens and not request.match_info.http_exception:
        return await handler(request)
    if visitor is None:
        return _ask_to_sign_in(request)
    if request.method not in _LOOKING and not visitor.can_decide:
        return problem(request, 403, "Nothing was changed", visitor.why_not)
    return await handler(request)


def _by_bearer(request: web.Request, access: Access) -> Visitor | None:
    scheme, _, token = request.headers.get("Authorization", "").partition(" ")
    if scheme.lower() != "bearer":  # a proxy may use Basic for a check of its own
        return None
    if role := access.try_token(request, token):
        return _holder(role, "script")
    raise web.HTTPUnauthorized(text="That token is not right.", headers={"WWW-Authenticate": "Bearer"})


def _by_cookie(request: web.Request, access: Access) -> Visitor | None:
    holder = access.try_cookie(request, request.cookies.get(cookie_name(request), ""))
    return _holder(*holder) if holder else None


def _holder(role: Role, name: str) -> Visitor:
    why_not = "You signed in with the read-only token. Deciding takes the admin's."
    return Visitor(can_decide=role is Role.ADMIN, why_not=why_not, name=name, signed_in=True)


def _by_place(request: web.Request, policy: Policy) -> Visitor | None:
    proxied = any(header in request.headers for header in _PROXY_HEADERS)
    if proxied or not policy.lets_locals_look or not is_loopback(request.remote or ""):
        return None
    if policy.trusts_the_machine:
        return Visitor(can_decide=True)
    if policy.tokens:
        return Visitor(why_not="Sign in with the admin token to decide.", can_sign_in=True)
    return Visitor(
        why_not="This console can only look. To decide, set the same admin_token for it and for the daemon."
    )


def _ask_to_sign_in(request: web.Request) -> web.Response:
    if not request.app[ACCESS].policy.tokens:
        advice = "To reach it through a proxy, set admin_token and console.url, and start it again."
        return _turn_away(request, 403, "This console serves only its own machine", advice, {})
    if request.method in _LOOKING:
        return web.Response(
            status=303, headers={"Location": f"/sign-in?{urlencode({'next': request.raw_path})}"}
        )
    advice = "Sign in, and then try again."
    return _turn_away(request, 401, "Nothing was changed", advice, {"WWW-Authenticate": "Bearer"})


def _turn_away(
    request: web.Request, status: int, title: str, advice: str, headers: dict[str, str]
) -> web.Response:
    response = page(request, "refusal.html", status=status, title=title, advice=advice)
    response.headers.update(headers)
    return response


def _client(request: web.Request) -> str:
    """A proxy on this machine is believed about the last address, which is the one that it adds."""
    remote, forwarded = request.remote or "", request.headers.getall("X-Forwarded-For", ())
    return forwarded[-1].rpartition(",")[2].strip() if forwarded and is_loopback(remote) else remote
