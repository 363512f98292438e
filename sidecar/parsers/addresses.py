"""Turns a player's address into a keyed hash. Addresses are so few that a plain hash would hide none."""

import hmac
import re
from ipaddress import IPv6Address, ip_address

_HASHED = re.compile(r"[0-9a-f]{16}/[0-9a-f]{16}")
_WITH_PORT = re.compile(r"\[(.*)\](?::\d{1,5})?|([\d.]+):-?\d{1,5}")
_PREFIX_BYTES = {4: (3, 4), 6: (6, 8)}
"""Of the network and of the address. One IPv6 customer has a whole /64, and moves about in it."""


def hash_address(address: str, key: bytes | None) -> str | None:
    """Returns `NETWORK/ADDRESS`, both hashed, or None without a key or for what is nobody's address.

    A hash stays as it is, so that a converted log replays like the original.
    """
    if key is None:
        return None
    if _HASHED.fullmatch(address := address.strip()):
        return address
    found = _WITH_PORT.fullmatch(address)
    try:
        ip = ip_address(found[1] or found[2] or "" if found else address)
    except ValueError:
        return None
    if isinstance(ip, IPv6Address):
        ip = ip.ipv4_mapped or ip
    if ip.is_loopback or ip.is_unspecified:
        return None
    return "/".join(
        hmac.digest(key, ip.packed[:size], "sha256")[:8].hex() for size in _PREFIX_BYTES[ip.version]
    )
