"""The match under way on one server."""

from aiohttp import web

routes = web.RouteTableDef()
