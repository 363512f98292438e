"""Discord: one embed for each notice, within its limits on size and rate."""

import json
import re
from collections.abc import Mapping
from typing import Any
from urllib.parse import parse_qsl, urlencode, urlsplit

from sidecar.notify.hook import Announcement, Hook, seconds
from sidecar.notify.quoting import quoted

# Discord allows 4,096 characters in a description, 1,024 in a field and 6,000 in all. Under half of the
# first two fits even if an emoji counts as two, and leaves room for the rest.
_REASON_LENGTH = 1500
_PLAYERS_LENGTH = 500

# A URL copied from Discord names no version and so means v6, which counts pauses in milliseconds.
_API = re.compile(r"/api(/v\d+)?/webhooks/")

_TITLES = {
    "pact": "Possible pact",
    "feeding": "Possible feeding",
    "team-betrayal": "Possible team betrayal",
    "alias": "Possible alias",
    "watchlist": "Possible return of a watched player",
    "account-sharing": "Possible shared account",
    "smurf": "Possible smurf",
}
_COLOURS = {"alert": 0xE0A030, "retraction": 0x8A9099, "test": 0x4C8DDA}


class Discord(Hook):
    name = "discord"
    gone = frozenset({401, 403, 404})  # Discord bars an address that keeps causing these

    def address(self) -> str:
        """Without `wait`, Discord reports success for a message that it did not keep."""
        parts = urlsplit(super().address())
        query = urlencode(dict(parse_qsl(parts.query), wait="true"))
        return parts._replace(path=_API.sub("/api/v10/webhooks/", parts.path, 1), query=query).geturl()

    def body(self, announcement: Announcement) -> dict[str, Any]:
        event, alert = announcement.event, announcement.alert
        title = _TITLES.get(alert.kind, "Alert")
        fields = {"Players": quoted([player.name for player in alert.players], _PLAYERS_LENGTH)}
        if event == "retraction":
            title = f"Retracted: {title.lower()}"
        else:
            fields["Confidence"] = "over 99%" if alert.p > 0.99 else f"{alert.p:.0%}"
            if not alert.final:
                fields["Confidence"] += ", so far: the match is not over"
        if announcement.link:  # not the embed's `url`, where an address Discord dislikes fails the message
            fields["Console"] = f"<{announcement.link}>"
        embed = {
            "title": "Test notification" if event == "test" else title,
            "description": quoted([alert.reason], _REASON_LENGTH),
            "color": _COLOURS[event],
            "fields": [{"name": name, "value": value} for name, value in fields.items()],
            "footer": {"text": f"{alert.server} \N{MIDDLE DOT} case {alert.case}"},
        }
        return {"embeds": [embed], "allowed_mentions": {"parse": []}}

    def pause_s(self, headers: Mapping[str, str], answer: bytes) -> float:
        asked = super().pause_s(headers, answer) or _retry_after(answer)
        if headers.get("X-RateLimit-Remaining") == "0":
            return max(asked, seconds(headers.get("X-RateLimit-Reset-After")))
        return asked


def _retry_after(answer: bytes) -> float:
    try:
        return seconds(json.loads(answer)["retry_after"])
    except (ValueError, LookupError, TypeError):
        return 0.0
