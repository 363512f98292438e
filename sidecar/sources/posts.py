"""What a `logaddress_add_http` request says, and which of its bytes are new."""

import hmac
import zlib
from collections.abc import Mapping
from dataclasses import dataclass
from urllib.parse import unquote_to_bytes

import msgspec


@dataclass(frozen=True, slots=True)
class Post:
    server: str
    instance: str
    """New at each start of the game server."""
    begin: int | None
    body: bytes


class Place(msgspec.Struct, frozen=True):
    """How far one run of one server has been read."""

    server: str = ""
    instance: str = ""
    end: int = 0
    opening: int = 0
    """A checksum of the line at offset 0, which tells a repeat from a count that began again."""
    format: int = 1


def carries_secret(target: str, secret: bytes) -> bool:
    """As `/SECRET` or `?token=SECRET`."""
    path, _, query = target.encode(errors="replace").partition(b"?")
    tokens = [part[6:] for part in query.split(b"&") if part.startswith(b"token=")]
    offered = [path.strip(b"/"), *tokens[:1]]
    return any(hmac.compare_digest(unquote_to_bytes(each), secret) for each in offered)


def parse_post(peer: str, headers: Mapping[str, str], body: bytes) -> Post:
    offset = headers.get("X-LogBytes-BeginOffset", "")
    begin = int(offset) if offset.isascii() and offset.isdigit() and len(offset) < 19 else None
    server = f"{peer} {headers.get('X-Server-Addr', '')[:100]!a}"
    return Post(server, ascii(headers.get("X-Server-Instance-Token", "")[:100]), begin, body)


def advance(place: Place, post: Post) -> tuple[Place, bytes]:
    """The place after this post, and the part of its body that was not read before."""
    if (place.server, place.instance) != (post.server, post.instance):
        place = Place(post.server, post.instance)
    if post.begin is None or not post.body:
        return place, post.body
    end, opening = place.end, place.opening
    if post.begin == 0 and (first := zlib.crc32(post.body.partition(b"\n")[0])) != opening:
        end, opening = 0, first
    after = Place(post.server, post.instance, max(end, post.begin + len(post.body)), opening)
    return after, post.body[max(0, end - post.begin) :]
