"""Says what is wrong with a value, and what would be right."""

import re
from pathlib import Path
from typing import Literal, get_args, get_origin
from urllib.parse import urlsplit

from pydantic import SecretStr

from sidecar.settings.keys import FIELDS, Key, holds

_LONGEST_SHOWN = 40
_DISCORD_PATH = re.compile(r"/api(/v\d+)?/webhooks/\d+/[\w-]+/?", re.ASCII)
_DISCORD_HOST = re.compile(r"(\w+\.)?discord(app)?\.com")
_LOOPBACK = re.compile(r"localhost|::1|127(\.\d+){3}")


def what_is_allowed(key: Key) -> str:
    field = FIELDS[key]
    limits = {
        name: getattr(rule, name) for rule in field.metadata for name in ("ge", "le") if hasattr(rule, name)
    }
    if key == ("server",):
        return "a name of up to 64 letters, digits, '_', '.' and '-' that starts with a letter or digit"
    if key == ("analysis", "allowed_pairs"):
        return 'a list of pairs of names or ids, such as [["Ada", "Bo"], ["Cy", "STEAM_0:1:1234"]]'
    if key == ("console", "url"):
        return "http[s]://HOST[:PORT], with no path"
    if key[-1] == "host":
        return 'an address of this machine in quotes, such as "127.0.0.1"'
    if holds(key, bool):
        return "true or false"
    if holds(key, int) or holds(key, float):
        number = "a whole number" if holds(key, int) else "a number"
        return f"{number} from {limits['ge']} to {limits['le']}" if len(limits) == 2 else number
    if get_origin(field.annotation) is Literal:
        return "one of " + ", ".join(get_args(field.annotation))
    if holds(key, tuple):
        choices = get_args(get_args(field.annotation)[0])
        return "a list of any of " + ", ".join(choices) if choices else "a list"
    return "a path in quotes" if holds(key, Path) else "text in quotes"


def shown(key: Key, value: object) -> str | None:
    """The value, unless it is a secret or looks like one given for the wrong key."""
    text = repr(value)
    secret = holds(key, SecretStr) or any(sign in text for sign in ("@", "=", "{", "://"))
    return None if secret or len(text) > _LONGEST_SHOWN else text


def broker_mistake(url: str) -> str | None:
    """Quotes no part of the URL: in a malformed one, any part may be the password."""
    escape = "in a password, write / ? # [ ] and space as %2F %3F %23 %5B %5D and %20"
    if not url.lower().startswith(("mqtt://", "mqtts://")):
        return "it must start with mqtt:// or mqtts://"
    if any(letter.isspace() or not letter.isprintable() for letter in url):
        return f"it holds a space or a control character ({escape})"
    try:
        parts = urlsplit(url)
    except ValueError:
        return f"its host is malformed ({escape})"
    if parts.path not in ("", "/") or "?" in url or "#" in url:
        return f"nothing may follow the port ({escape})"
    if not parts.hostname:
        return "it names no host"
    try:
        port_is_valid = parts.port != 0
    except ValueError:
        port_is_valid = False
    return None if port_is_valid else "its port must be a number from 1 to 65535"


def discord_mistake(url: str) -> str | None:
    advice = "paste what Copy Webhook URL gives in Discord, https://discord.com/api/webhooks/ID/TOKEN"
    if mistake := _http_mistake(url):
        return f"{mistake}; {advice}"
    parts = urlsplit(url)
    if not _DISCORD_PATH.fullmatch(parts.path):
        return f"it is not the URL of a webhook; {advice}"
    if parts.scheme == "http" and not _LOOPBACK.fullmatch(parts.hostname or ""):
        return f"http:// would expose its token; {advice}"
    return None


def webhook_mistake(url: str) -> str | None:
    if mistake := _http_mistake(url):
        return f"{mistake}; use http[s]://[user:password@]HOST[:PORT][/PATH]"
    if _DISCORD_HOST.fullmatch(urlsplit(url).hostname or ""):
        return "Discord does not read the generic format; set it as discord.url"
    return None


def _http_mistake(url: str) -> str | None:
    """Quotes no part of the URL, which is a secret."""
    if not url.lower().startswith(("https://", "http://")):
        return "it must start with https:// or http://"
    if any(letter.isspace() or not letter.isprintable() or letter == "\\" for letter in url):
        return "it holds a space, a backslash or a control character"
    try:
        parts = urlsplit(url)
        host, port = (parts.hostname or "").encode("idna"), parts.port
    except ValueError:
        return "its host or port is malformed"
    if port == 0:
        return "its port must be a number from 1 to 65535"
    return None if host else "it names no host"
