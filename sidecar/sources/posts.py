"""What a `logaddress_add_http` request says, and which of its bytes are new."""

import hmac
import zlib
from collections.abc import Mapping
from dataclasses import dataclass
from urllib.parse import unquote_to_bytes

import msgspec
from msgspec.structs import replace


@dataclass(frozen=True, slots=True)
class Post:
    server: str
    instance: str
    """New at each start of the game server."""
    label: int
    """A checksum of what else tells one sender from another, if there is no instance token."""
    begin: int | None
    """CS2 counts bytes, from 0 at each map."""
    tick: int | None
    """CS:GO gives only the tick of the first line."""
    body: bytes

    @property
    def has_token(self) -> bool:
        return self.instance != ascii("")


class Place(msgspec.Struct, frozen=True):
    """How far one run of one server has been read."""

    server: str = ""
    instance: str = ""
    end: int = 0
    opening: int = 0
    """A checksum of the line at offset 0, which tells a repeat from a count that began again."""
    format: int = 1
    label: int | None = None
    tick: int | None = None
    last_size: int = 0
    last_checksum: int = 0
    """The tick, size and checksum are of the latest post, which comes again if its answer is lost."""


def carries_secret(target: str, secret: bytes) -> bool:
    """As `/SECRET` or `?token=SECRET`."""
    path, _, query = target.encode(errors="replace").partition(b"?")
    tokens = [part[6:] for part in query.split(b"&") if part.startswith(b"token=")]
    offered = [path.strip(b"/"), *tokens[:1]]
    return any(hmac.compare_digest(unquote_to_bytes(each), secret) for each in offered)


def parse_post(peer: str, target: str, headers: Mapping[str, str], body: bytes) -> Post:
    server = f"{peer} {headers.get('X-Server-Addr', '')[:100]!a}"
    token = headers.get("X-Server-Instance-Token", "")[:100]
    # A Steam id is a last resort: it changes when the server logs on.
    others = () if token else (target, headers.get("X-SteamID"), headers.get("X-Server-Unique-Token"))
    begin, tick = (_number(headers.get(name, "")) for name in ("X-LogBytes-BeginOffset", "X-Tick-Start"))
    return Post(server, ascii(token), zlib.crc32(ascii(others).encode()), begin, tick, body)


def carries_on(place: Place, post: Post) -> bool:
    """Whether the post's bytes follow what was read, or repeat it."""
    if post.begin is None or post.begin == place.end:
        return True
    if post.begin + len(post.body) < place.end:
        return post.begin == 0 and _opening(post) == place.opening
    at = place.end - place.last_size - post.begin
    return at >= 0 and _has_last(place, post.body[at:])


def advance(place: Place, post: Post) -> tuple[Place, bytes]:
    """The place after this post of the same run, and the part of its body that was not read before."""
    place = replace(place, server=post.server, instance=post.instance, label=post.label)
    if post.begin is None:
        is_repeat = post.tick is not None and post.tick == place.tick and _has_last(place, post.body)
        fresh = post.body[place.last_size if is_repeat else 0 :]
    else:
        if post.begin == 0 and post.body and _opening(post) != place.opening:
            place = replace(place, end=0, opening=_opening(post))
        if fresh := post.body[max(0, place.end - post.begin) :]:
            place = replace(place, end=post.begin + len(post.body))
    if fresh:
        place = replace(place, tick=post.tick, last_size=len(post.body), last_checksum=zlib.crc32(post.body))
    return place, fresh


def _number(text: str) -> int | None:
    return int(text) if text.isascii() and text.isdigit() and len(text) < 19 else None


def _opening(post: Post) -> int:
    return zlib.crc32(post.body.partition(b"\n")[0])


def _has_last(place: Place, data: bytes) -> bool:
    return zlib.crc32(data[: place.last_size]) == place.last_checksum
