"""The inbox, and one alert."""

from aiohttp import web

routes = web.RouteTableDef()
