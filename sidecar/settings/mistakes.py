"""Says what is wrong with a value, and what would be right."""

from pathlib import Path
from typing import Literal, get_args, get_origin
from urllib.parse import urlsplit

from pydantic import SecretStr

from sidecar.settings.keys import FIELDS, Key, holds

_LONGEST_SHOWN = 40


def what_is_allowed(key: Key) -> str:
    field = FIELDS[key]
    limits = {
        name: getattr(rule, name) for rule in field.metadata for name in ("ge", "le") if hasattr(rule, name)
    }
    if key == ("server",):
        return "a name of up to 64 letters, digits, '_', '.' and '-' that starts with a letter or digit"
    if key == ("analysis", "allowed_pairs"):
        return 'a list of pairs of names or ids, such as [["Ada", "Bo"], ["Cy", "STEAM_0:1:1234"]]'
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
    secret = holds(key, SecretStr) or any(sign in text for sign in "@={")
    return None if secret or len(text) > _LONGEST_SHOWN else text


def broker_mistake(url: str) -> str | None:
    """Quotes no part of the URL: in a malformed one, any part may be the password."""
    escape = "in a password, write / ? # [ ] and space as %2F %3F %23 %5B %5D and %20"
    if not url.lower().startswith("mqtt://"):
        return "it must start with mqtt://"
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
