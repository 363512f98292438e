"""The list of servers."""

from aiohttp import web

routes = web.RouteTableDef()
