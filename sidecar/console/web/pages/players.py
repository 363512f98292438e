"""The players, the leaderboard and one player."""

from aiohttp import web

routes = web.RouteTableDef()
