"""Signing in and out."""

import re

from aiohttp import web

from sidecar.console.text import printable
from sidecar.console.web import auth
from sidecar.console.web.access import ACCESS, TooManyGuessesError, cookie_name
from sidecar.console.web.policy import origin_of
from sidecar.console.web.rendering import page

LONGEST_NAME = 40
_NAME_BY_LINK = "owner"
# Browsers take `//host` and `/\host` for another site, and drop tabs and line ends before they look.
_OWN_PAGE = re.compile(r"/(?!/|sign-(in|out))[!-\[\]-~]{0,2000}")

routes = web.RouteTableDef()


@routes.get("/sign-in")
async def ask(request: web.Request) -> web.Response:
    """With `token`, it is the link that is printed on a terminal. The redirect takes it out of sight."""
    onward = _own_page(request.query.get("next"))
    if "token" in request.query:
        return _try(request, request.query["token"], _NAME_BY_LINK, onward)
    return _form(request, 200, onward, "", None)


@routes.post("/sign-in")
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


@routes.post("/sign-out")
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
