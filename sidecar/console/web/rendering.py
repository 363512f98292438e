"""Turns a template into a response."""

from hashlib import blake2b

from aiohttp import web

from sidecar.console.web.gateway import GATEWAY
from sidecar.console.web.templating import templates
from sidecar.console.web.visitor import visitor_of


def page(request: web.Request, template: str, *, status: int = 200, **context: object) -> web.Response:
    """A page that its browser has already is not sent again, so asking every few seconds costs little."""
    body = templates.get_template(template).render(
        request=request, gateway=request.app[GATEWAY], visitor=visitor_of(request), **context
    )
    encoded = body.encode()
    tag = f'"{blake2b(encoded, digest_size=12).hexdigest()}"'
    if status == 200 and request.headers.get("If-None-Match") == tag:
        return web.Response(status=304, headers={"ETag": tag})
    return web.Response(
        body=encoded, status=status, content_type="text/html", charset="utf-8", headers={"ETag": tag}
    )


def problem(request: web.Request, status: int, title: str, advice: str) -> web.Response:
    return page(request, "problem.html", status=status, title=title, advice=advice)
