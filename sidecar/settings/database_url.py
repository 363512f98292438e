"""The address of a PostgreSQL database, which may hold a password."""

import hashlib
import re
from urllib.parse import parse_qs, unquote, urlsplit

from pydantic import SecretStr

SCHEMES = ("postgresql://", "postgres://")
_DEFAULT_PORT = "5432"
_URL_LIKE = re.compile(
    r"""["']?(postgres(ql)?:/|[a-z][\w+.:-]+://|(.* )?(password|dbname)=)""", re.IGNORECASE
)


class DatabaseUrl(SecretStr):
    """`postgresql://...`. As text it names the host and the database, and never the password."""

    def __str__(self) -> str:
        if database_mistake(self.get_secret_value()):
            return "postgresql://..."
        parts = urlsplit(self.get_secret_value())
        return f"postgresql://{parts.netloc.rpartition('@')[2]}{parts.path}"

    def folder_name(self) -> str:
        """The same for one database, whatever the password and the options."""
        parts = urlsplit(self.get_secret_value())
        options = {name: values[-1] for name, values in parse_qs(parts.query).items()}
        host = options.get("host") or unquote(parts.netloc.rpartition("@")[2]).lower()
        port = options.get("port", _DEFAULT_PORT)
        place = host if re.search(r":\d+$", host) else f"{host}:{port}"
        user = options.get("user") or unquote(parts.username or "")
        name = options.get("dbname") or unquote(parts.path[1:]) or user
        digest = hashlib.sha256(f"{place}/{name}".encode(errors="replace")).hexdigest()[:12]
        return f"{re.sub(r'[^A-Za-z0-9_-]', '_', name)[:40]}-{digest}"


def is_url(text: str) -> bool:
    """Of any scheme: a mistyped one must not become a folder that is named after the password."""
    return bool(_URL_LIKE.match(text.strip()))


def database_mistake(url: str) -> str | None:
    """Quotes no part of the URL: in a malformed one, any part may be the password."""
    escape = "in a password, write / ? # @ [ ] % and space as %2F %3F %23 %40 %5B %5D %25 and %20"
    if not url.startswith(SCHEMES):
        return "a database's URL must start with postgresql://"
    if any(letter.isspace() or not letter.isprintable() for letter in url):
        return f"it holds a space or a control character ({escape})"
    try:
        parts = urlsplit(url)
    except ValueError:
        return f"its host is malformed ({escape})"
    cut_short = "@" in parts.path or re.match(r"[^=]*@", parts.query) or "#" in url
    if cut_short or parts.netloc.count("@") > 1 or re.search(r"%(?![0-9A-Fa-f]{2})", url):
        return f"it is malformed ({escape})"
    for host in parts.netloc.rpartition("@")[2].split(","):
        port = host.rpartition("]")[2].partition(":")[2]
        if port and not (re.fullmatch(r"[0-9]{1,5}", port) and 0 < int(port) < 65536):
            return f"its port must be a number from 1 to 65535 ({escape})"
    return None
