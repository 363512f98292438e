"""The client settings in userinfo. Only the keys listed here go further, since the rest may hold secrets."""

import re
from collections.abc import Mapping

from sidecar.events import ClientSettings
from sidecar.parsers.quake import games

_SAME_NAME = b"""
    model headmodel team_model team_headmodel color1 color2 handicap sex rate snaps cl_maxpackets cl_timenudge
    cg_predictitems cg_scoreplums cg_smoothclients cg_delag cg_cmdtimenudge cl_voip cl_anonymous cl_punkbuster
    racered raceblue racefree cg_rgb funred funblue gear weapmodes ut_timenudge cg_physics cg_ghost
    cg_autopickup cg_uinfo saber1 saber2 char_color_red char_color_green char_color_blue
""".split()
_SENT = {key: key.decode() for key in _SAME_NAME}
_PASSED_ON = {b"c1": "color1", b"c2": "color2", b"hc": "handicap", b"st": "saber1", b"st2": "saber2"}
_VALUE = re.compile(rb"[\w /*.,|+-]{1,64}")


def sent(userinfo: Mapping[bytes, bytes]) -> ClientSettings:
    """From a copy of all that the client sent. Urban Terror leaves funstuff out if there is none."""
    settings = _picked(userinfo, _SENT)
    return {"funred": "", "funblue": "", **settings} if "gear" in settings else settings


def passed_on(userinfo: Mapping[bytes, bytes], game: games.QuakeGame, *, teams: bool) -> ClientSettings:
    """From ClientUserinfoChanged. A mode with teams shows other settings under the same keys."""
    if game in (games.ENEMY_TERRITORY, games.WOLFENSTEIN):  # team and class decide the model
        return {}
    prefix = "team_" if teams else ""
    return _picked(userinfo, _PASSED_ON | {b"model": f"{prefix}model", b"hmodel": f"{prefix}headmodel"})


def _picked(userinfo: Mapping[bytes, bytes], names: Mapping[bytes, str]) -> ClientSettings:
    return {
        name: value.decode()
        for key, value in userinfo.items()
        if (name := names.get(key.lower())) and _VALUE.fullmatch(value)
    }
