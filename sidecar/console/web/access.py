"""Signing in and out, and the middleware that checks which site a request comes from and who sent it."""

import math
import re
from urllib.parse import urlencode

from aiohttp import web
from aiohttp.typedefs import Handler

from sidecar.console.text import printable
from sidecar.console.web import auth
from sidecar.console.web.auth import LoginLimiter, Sessions
from sidecar.console.web.pages.common import Visitor, admit, page
from sidecar.console.web.pages.decisions import hand_back
from sidecar.console.web.policy import Policy, Role, is_loopback, origin_of
from sidecar.console.web.templating import STATIC

_LOOKING = ("GET", "HEAD")
_DOORS = ("/sign-in", "/sign-out")


class TooManyGuessesError(Exception):
    def __init__(self, wait_s: float) -> None:
        self.wait_s = math.ceil(wait_s)
        super().__init__(f"Too many wrong tokens. Try again in {self.wait_s} s.")


class Access:
    def __init__(self, policy: Policy, sessions: Sessions) -> None:
        self.policy = policy
        self.sessions = sessions
        self.files = frozenset(f"/static/{file.name}" for file in STATIC.iterdir())
        self._guesses = LoginLimiter()

    def try_token(self, request: web.Request, token: str) -> Role | None:
        client = _client(request)
        if wait_s := self._guesses.wait_s(client):
            raise TooManyGuessesError(wait_s)
        if (role := self.policy.role_of(token)) is None:
            self._guesses.missed(client)
        return role

    def issue(self, role: Role, name: str) -> str:
        cookie = auth.issue(self.policy.tokens[role], name)
        self.sessions.begin(cookie)
        return cookie

    def try_cookie(self, cookie: str) -> tuple[Role, str] | None:
        """A cookie made from a guess at the token has no session, so it tells the guesser nothing."""
        return auth.holder(cookie, self.policy.tokens) if cookie in self.sessions else None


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
    response = await _let_in(request, handler, visitor)
    name = cookie_name(request)
    if not visitor and name in request.cookies and name not in response.cookies and not response.prepared:
        response.del_cookie(name)
    return response


async def _let_in(request: web.Request, handler: Handler, visitor: Visitor | None) -> web.StreamResponse:
    if visitor:
        admit(request, visitor)
    if request.path in _DOORS and not request.match_info.http_exception:
        return await handler(request)
    if visitor is None:
        return await _ask_to_sign_in(request)
    if request.method not in _LOOKING and not visitor.can_decide:
        return await hand_back(request, 403, visitor.why_not)
    return await handler(request)


def _by_bearer(request: web.Request, access: Access) -> Visitor | None:
    scheme, _, token = request.headers.get("Authorization", "").partition(" ")
    if scheme.lower() != "bearer":  # a proxy may use Basic for a check of its own
        return None
    if role := access.try_token(request, token):
        return _holder(role, "script")
    raise web.HTTPUnauthorized(text="That token is not right.", headers={"WWW-Authenticate": "Bearer"})


def _by_cookie(request: web.Request, access: Access) -> Visitor | None:
    holder = access.try_cookie(request.cookies.get(cookie_name(request), ""))
    return _holder(*holder) if holder else None


def _holder(role: Role, name: str) -> Visitor:
    why_not = "You signed in with the read-only token. Deciding takes the admin's."
    return Visitor(can_decide=role is Role.ADMIN, why_not=why_not, name=name, signed_in=True)


async def _ask_to_sign_in(request: web.Request) -> web.Response:
    if request.method in _LOOKING:
        return web.Response(
            status=303, headers={"Location": f"/sign-in?{urlencode({'next': request.raw_path})}"}
        )
    response = await hand_back(request, 401, "You are signed out, so nothing was changed.")
    response.headers["WWW-Authenticate"] = "Bearer"
    return response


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


LONGEST_NAME = 40
_NAME_BY_LINK = "owner"
# Browsers take `//host` and `/\host` for another site, and drop tabs and line ends before they look.
_OWN_PAGE = re.compile(r"/(?!/|sign-(in|out))[!-\[\]-~]{0,2000}")

sign_in_routes = web.RouteTableDef()


@sign_in_routes.get("/sign-in")
async def ask(request: web.Request) -> web.Response:
    """With `token`, it is the link that is printed on a terminal. The redirect takes it out of sight."""
    onward = _own_page(request.query.get("next"))
    if "token" in request.query:
        return _try(request, request.query["token"], _NAME_BY_LINK, onward)
    return _form(request, 200, onward, "", None)


@sign_in_routes.post("/sign-in")
async def sign_in(request: web.Request) -> web.Response:
    form = await request.post()
    onward = _own_page(form.get("next"))
    name = " ".join(printable(str(form.get("name", ""))).split())[:LONGEST_NAME]
    if not name:
        return _form(request, 400, onward, name, "Give a name, so that others can see who decided.")
    return _try(request, str(form.get("token", "")), name, onward)


def _try(request: web.Request, token: str, name: str, onward: str) -> web.Response:
    access = request.app[ACCESS]
    try:
        role = access.try_token(request, token)
    except TooManyGuessesError as error:
        response = _form(request, 429, onward, name, str(error))
        response.headers["Retry-After"] = str(error.wait_s)
        return response
    if role is None:
        return _form(request, 403, onward, name, "That token is not right.")
    _end_session(request)
    response = _go_to(onward)
    response.set_cookie(
        cookie_name(request),
        access.issue(role, name),
        max_age=auth.LIFE_S,
        httponly=True,
        samesite="Lax",  # under Strict, a link in a notification would open signed out
        secure=_is_over_https(request),
    )
    return response


@sign_in_routes.post("/sign-out")
async def sign_out(request: web.Request) -> web.Response:
    _end_session(request)
    response = _go_to("/")
    response.del_cookie(cookie_name(request))
    return response


def _end_session(request: web.Request) -> None:
    request.app[ACCESS].sessions.end(request.cookies.get(cookie_name(request), ""))


def _form(request: web.Request, status: int, onward: str, name: str, mistake: str | None) -> web.Response:
    return page(
        request, "sign_in.html", status=status, next=onward, name=name, longest=LONGEST_NAME, mistake=mistake
    )


def _go_to(path: str) -> web.Response:
    return web.Response(status=303, headers={"Location": path})


def _own_page(path: object) -> str:
    return path if isinstance(path, str) and _OWN_PAGE.fullmatch(path) else "/"


def _is_over_https(request: web.Request) -> bool:
    return (
        request.headers.get("Origin", "").startswith("https://")
        or request.headers.get("X-Forwarded-Proto", "").startswith("https")
        or origin_of(f"https://{request.host}") == request.app[ACCESS].policy.origin
    )
