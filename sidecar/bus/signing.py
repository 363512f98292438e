"""Proves that a request comes from a holder of the admin token, without showing it to other subscribers."""

import hmac
import json
import secrets
from collections.abc import Mapping
from typing import Any


def signed(token: str, server: str, verb: str, arguments: Mapping[str, object]) -> dict[str, Any]:
    """It always has a transaction, so a copy of it does not act again."""
    request = {"transaction": secrets.token_hex(8), **arguments}
    request.pop("token", None)
    return {**request, "token": signature(token, server, verb, request)}


def signature(token: str, server: str, verb: str, request: Mapping[str, object]) -> str:
    """`request` is all but its `token`."""
    text = json.dumps([server, verb, request], sort_keys=True, separators=(",", ":"))
    return "signed-1." + hmac.digest(token.encode(errors="surrogateescape"), text.encode(), "sha256").hex()
