"""The cookie of someone who has signed in: `2.<expiry>.<nonce>.<name>.<signature>`.

It is signed with the token and does not hold it. So it outlives a restart, and not a change of token.
"""

import hmac
import re
import secrets
from base64 import urlsafe_b64decode, urlsafe_b64encode
from collections.abc import Mapping

from sidecar.console.web.policy import Role

LIFE_S = 30 * 24 * 3600
_SHAPE = re.compile(
    r"(?P<claim>2\.(?P<expiry>[0-9]{1,12})\.[0-9a-f]{32}\.(?P<name>[\w-]{0,400}))\.[0-9a-f]{64}", re.ASCII
)


def issue(token: bytes, name: str, now: float) -> str:
    packed = urlsafe_b64encode(name.encode()).decode().rstrip("=")
    return _signed(token, f"2.{int(now) + LIFE_S}.{secrets.token_hex(16)}.{packed}")


def is_current(cookie: str, now: float) -> bool:
    parts = _SHAPE.fullmatch(cookie)
    return parts is not None and now < int(parts["expiry"])


def holder(cookie: str, tokens: Mapping[Role, bytes]) -> tuple[Role, str] | None:
    if parts := _SHAPE.fullmatch(cookie):
        for role, token in tokens.items():
            if hmac.compare_digest(cookie, _signed(token, parts["claim"])):
                return role, urlsafe_b64decode(parts["name"] + "==").decode(errors="replace")
    return None


def _signed(token: bytes, claim: str) -> str:
    return f"{claim}.{hmac.digest(token, f'game-sidecar console {claim}'.encode(), 'sha256').hex()}"
