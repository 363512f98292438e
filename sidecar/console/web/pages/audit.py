"""The audit trail."""

from aiohttp import web

routes = web.RouteTableDef()
