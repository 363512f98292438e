"""What can be set, and how settings are loaded: flags override the environment, which overrides the file.

A mistake is reported in one line that names the key as it was spelt, and that never shows a secret.
"""

import codecs
import hashlib
import json
import os
import re
import tomllib
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass
from difflib import SequenceMatcher
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal, NamedTuple, TypeAlias, get_args, get_origin
from urllib.parse import parse_qs, unquote, urlsplit

import platformdirs
from pydantic import (
    AfterValidator,
    AnyUrl,
    BaseModel,
    ConfigDict,
    Field,
    SecretStr,
    StringConstraints,
    ValidationError,
    field_validator,
)
from pydantic.fields import FieldInfo
from pydantic_settings import BaseSettings, EnvSettingsSource, SettingsConfigDict

from sidecar.alert_kinds import ANALYSES, KINDS
from sidecar.errors import SidecarError
from sidecar.typed_files import read_secret, read_typed_text

CONFIG_VARIABLE = "SIDECAR_CONFIG"
_COMMON_NAMES = ("host", "port", "url", "url_file", "ca_file", "cert_file", "key_file")
"""After `SIDECAR_` and with no section, these are taken for another program's variables."""
_LONGEST_SHOWN = 40
_BACKSLASH_ADVICE = "put a path with backslashes in 'single quotes'"
_DISCORD_PATH = re.compile(r"/api(/v\d+)?/webhooks/\d+/[\w-]+/?", re.ASCII)
_DISCORD_HOST = re.compile(r"(\w+\.)?discord(app)?\.com")
_LOOPBACK = re.compile(r"localhost|\[::1\]|127(\.\d+){3}")
_DEFAULT_PORT = "5432"
_URL_LIKE = re.compile(
    r"""["']?(postgres(ql)?:/|[a-z][\w+.:-]+://|(.* )?(password|dbname)=)""", re.IGNORECASE
)
"""This matches any scheme, since a mistyped URL must not become a folder that is named after the password."""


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


def database_mistake(url: str) -> str | None:
    """What is wrong with the URL, in words that quote no part of it, since any part may be the password.

    pydantic's `PostgresDsn` will not do: it refuses the URLs of Unix sockets, and accepts some in which libpq
    would take part of the password for the database's name.
    """
    escape = "in a password, write / ? # @ [ ] % and space as %2F %3F %23 %40 %5B %5D %25 and %20"
    if not url.startswith(("postgresql://", "postgres://")):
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


def _parse_url(text: str, *schemes: str) -> AnyUrl:
    """Raises a `ValueError` that quotes no part of the URL."""
    scheme, _, rest = text.partition("://")
    if scheme.lower() not in schemes:
        raise ValueError(f"it must start with {schemes[0]}:// or {schemes[1]}://")
    if not re.fullmatch(r"[^/\s]\S*", rest):  # pydantic would mend these, as a browser does
        raise ValueError("it names no host, or holds a space")
    try:
        url = AnyUrl(text)
        unquote(url.host or "").encode("idna")
    except ValidationError as error:
        raise ValueError(f"it is malformed ({error.errors()[0]['ctx']['error']})") from None
    except UnicodeError:
        raise ValueError("its host is malformed") from None
    if url.port == 0:
        raise ValueError("its port must be a number from 1 to 65535")
    return url


def broker_url(text: str) -> AnyUrl:
    url = _parse_url(text.strip(), "mqtt", "mqtts")
    if url.path not in (None, "/") or url.query is not None or url.fragment is not None:
        raise ValueError("nothing may follow the port")
    if url.password and not url.username:
        raise ValueError("it has a password but no user")
    return url


def _discord_url(text: str) -> None:
    url = _parse_url(text, "https", "http")
    if not _DISCORD_PATH.fullmatch(url.path or "") or "\\" in text:
        raise ValueError("it is not the URL of a webhook")
    if url.scheme == "http" and not _LOOPBACK.fullmatch(url.host or ""):
        raise ValueError("http:// would expose its token")


def _webhook_url(text: str) -> None:
    if _DISCORD_HOST.fullmatch(_parse_url(text, "https", "http").host or ""):
        raise ValueError("Discord does not read the generic format, so set it as discord.url")
    if "\\" in text:
        raise ValueError("it holds a backslash")


def _checked_by(check: Callable[[str], object]) -> AfterValidator:
    """Checks a secret URL, and keeps it as it was written."""

    def validate(secret: SecretStr | None) -> SecretStr | None:
        if secret is not None:
            check(secret.get_secret_value())
        return secret

    return AfterValidator(validate)


def _log_encoding(name: str) -> str:
    """Lines are found before they are decoded, so the encoding must spell ASCII as ASCII."""
    ascii_bytes = b"\\x" + bytes(range(128))
    with suppress(LookupError, ValueError):
        if ascii_bytes.decode(name) == ascii_bytes.decode("ascii"):
            return codecs.lookup(name).name
    raise ValueError("it is no encoding that a game writes")


Encoding: TypeAlias = Annotated[str, AfterValidator(_log_encoding)]
ServerName: TypeAlias = Annotated[str, Field(pattern=r"^[A-Za-z0-9][A-Za-z0-9_.-]{0,63}$")]
WebAddress: TypeAlias = Annotated[str, Field(pattern=r"^https?://[^/\s?#@]+/?$", max_length=300)]
ListenAddress: TypeAlias = Annotated[
    str, Field(min_length=1, description='an address of this machine in quotes, such as "127.0.0.1"')
]
PlayerName: TypeAlias = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1)]

if TYPE_CHECKING:
    AnalysisName: TypeAlias = str
    KindName: TypeAlias = str
else:  # a type checker cannot read a Literal that is made from a table
    AnalysisName, KindName = Literal[*ANALYSES], Literal[*KINDS]


class AllowedPair(NamedTuple):
    """Each is an id, a GUID, a SteamID or a name."""

    one: PlayerName
    other: PlayerName


class Section(BaseModel):
    """A field's `description` completes the advice "use ..." in the message about a wrong value."""

    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False, hide_input_in_errors=True)


class AnalysisSettings(Section):
    window_s: float = Field(default=300.0, ge=10, le=7200)
    period_s: float = Field(default=10.0, ge=1, le=7200)
    include_bots: bool = False
    behaviour_only: bool = False
    """Recognise players by how they play alone, and not by their names, settings, company or times."""
    false_alerts_per_100_matches: float = Field(default=2.0, ge=0.1, le=50)
    """What the collusion alerts may cost in all. More catches more."""
    allowed_pairs: tuple[AllowedPair, ...] = Field(
        default=(),
        description='a list of pairs of names or ids, such as [["Ada", "Bo"], ["Cy", "STEAM_0:1:1234"]]',
    )
    enabled: tuple[AnalysisName, ...] = tuple(ANALYSES)
    addresses: bool = False
    """Whether players' addresses are kept as keyed hashes, and count as evidence of who they are."""
    address_key: SecretStr | None = Field(
        default=None, min_length=16, description="a random text of 16 characters or more"
    )
    encoding: Encoding = Field(default="utf-8", exclude=True)
    """A copy of the top-level setting, because this section goes wherever a log is read."""


class RetentionSettings(Section):
    """Days for which an absent player is kept. 0 sets no limit."""

    days: int = Field(default=365, ge=0, le=36500)
    visitor_days: int = Field(default=30, ge=0, le=36500)


class ConsoleSettings(Section):
    enabled: bool = True
    """Whether `sidecar run` starts it."""
    host: ListenAddress = "127.0.0.1"
    port: int | None = Field(default=None, ge=0, le=65535)
    url: WebAddress | None = Field(default=None, description="http[s]://HOST[:PORT], with no path")
    """Where people reach it, if not at `host` and `port`."""
    read_token: SecretStr | None = None


class MetricsSettings(Section):
    host: ListenAddress = "127.0.0.1"
    port: int | None = Field(default=None, ge=0, le=65535)
    """Unset, nothing is served."""


class TlsSettings(Section):
    """For a broker at `mqtts://`."""

    ca_file: Path | None = None
    cert_file: Path | None = None
    key_file: Path | None = None
    key_password: SecretStr | None = None


class HookSettings(Section):
    """Where alerts are announced. The URL is a secret, since whoever has it can post."""

    url: SecretStr | None = None
    kinds: tuple[KindName, ...] = tuple(KINDS)
    min_p: float = Field(default=0.0, ge=0, le=1)


class DiscordSettings(HookSettings):
    url: Annotated[SecretStr | None, _checked_by(_discord_url)] = Field(
        default=None,
        description="what Copy Webhook URL gives in Discord, https://discord.com/api/webhooks/ID/TOKEN",
    )


class WebhookSettings(HookSettings):
    url: Annotated[SecretStr | None, _checked_by(_webhook_url)] = Field(
        default=None, description="http[s]://[user:password@]HOST[:PORT][/PATH]"
    )


class Settings(Section):
    server: ServerName = Field(
        default="game",
        description="a name of up to 64 letters, digits, '_', '.' and '-' that starts with a letter or digit",
    )
    state: Path | DatabaseUrl | None = Field(
        default=None, description="a path in quotes, or postgresql://[user[:password]@]HOST[:PORT]/DATABASE"
    )
    journals: Path | None = None
    """The folder that holds `journals/`, if not the state folder."""
    broker: Annotated[SecretStr | None, _checked_by(broker_url)] = Field(
        default=None,
        description="mqtt[s]://[user[:password]@]HOST[:PORT] as text in quotes, "
        "and in a password write / ? # and space as %2F %3F %23 and %20",
    )
    """It is a secret, because the URL may hold a password."""
    broker_password: SecretStr | None = None
    embedded_port: int = Field(default=1883, ge=0, le=65535)
    admin_token: SecretStr | None = None
    feed_secret: SecretStr | None = None
    encoding: Encoding = Field(default="utf-8", description="utf-8, or a code page such as cp1252 or cp1251")
    """The one in which the game writes its players' names."""
    log_level: Literal["debug", "info", "warning", "error"] = "info"
    analysis: AnalysisSettings = AnalysisSettings()
    retention: RetentionSettings = RetentionSettings()
    console: ConsoleSettings = ConsoleSettings()
    metrics: MetricsSettings = MetricsSettings()
    tls: TlsSettings = TlsSettings()
    discord: DiscordSettings = DiscordSettings()
    webhook: WebhookSettings = WebhookSettings()

    @field_validator("state", mode="before")
    @classmethod
    def _folder_or_database(cls, state: object) -> object:
        if not isinstance(state, str | Path):
            return state
        if not _URL_LIKE.match(url := str(state).strip()):
            return Path(state)
        if mistake := database_mistake(url):
            raise ValueError(mistake)
        return DatabaseUrl(url)


State: TypeAlias = Path | DatabaseUrl


def state_of(settings: Settings) -> State:
    """Where the store is."""
    return settings.state or default_state_dir()


def local_folder(settings: Settings) -> Path:
    """The folder that holds `journals/`."""
    if settings.journals:
        return settings.journals
    state = state_of(settings)
    return state if isinstance(state, Path) else default_state_dir() / "databases" / state.folder_name()


def default_state_dir() -> Path:
    return platformdirs.user_state_path("game-sidecar", appauthor=False)


Key: TypeAlias = tuple[str, ...]
Spelling: TypeAlias = Callable[[Key], str]


def _fields_of(model: type[BaseModel], prefix: Key = ()) -> Iterator[tuple[Key, FieldInfo]]:
    for name, field in model.model_fields.items():
        if isinstance(field.default, Section):
            yield from _fields_of(type(field.default), (*prefix, name))
        elif not field.exclude:
            yield (*prefix, name), field


def _holds(key: Key, *kinds: type) -> bool:
    annotation = FIELDS[key].annotation
    return any(kind in (annotation, get_origin(annotation), *get_args(annotation)) for kind in kinds)


FIELDS: dict[Key, FieldInfo] = dict(_fields_of(Settings))
SECRETS: tuple[Key, ...] = (("state",), *(key for key in FIELDS if _holds(key, SecretStr)))
SECRET_FILES: dict[Key, Key] = {(*key[:-1], f"{key[-1]}_file"): key for key in SECRETS}
"""`admin_token_file` names the file that holds `admin_token`."""

_KEYS = (*FIELDS, *SECRET_FILES)
_SECTIONS = {key[0] for key in FIELDS if len(key) > 1}


def _nearest_key(unknown: Key, cutoff: float = 0.65) -> Key | None:
    """The setting that was probably meant, whether its name is misspelt or it is in the wrong section."""

    def likeness(key: Key) -> tuple[float, float]:
        whole = SequenceMatcher(None, "_".join(unknown), "_".join(key)).ratio()
        return max(whole, SequenceMatcher(None, unknown[-1], key[-1]).ratio()), whole

    nearest = max(_KEYS, key=likeness)
    return nearest if likeness(nearest)[0] >= cutoff else None


@dataclass(frozen=True)
class Given:
    """A value as someone wrote it."""

    value: object
    origin: str
    """The key as it is spelt there, and the place, as in `SIDECAR_SERVER in the environment`."""
    in_file: bool = False
    """The value is the path of a file that holds the secret."""


def load_settings(config: Path | None, flags: Mapping[str, object]) -> Settings:
    """A flag that is None is unset. One in a section is `analysis.period_s`, or a nested mapping."""
    given = _from_config(config) | _from_environment()
    given |= _by_key(flags, "on the command line", lambda key: "--" + key[-1].replace("_", "-"))
    tree: dict[str, Any] = {}
    for key, each in given.items():
        section = tree.setdefault(key[0], {}) if len(key) > 1 else tree
        section[key[-1]] = _secret(key, each) if each.in_file else each.value
    if "encoding" in tree:
        tree.setdefault("analysis", {})["encoding"] = tree["encoding"]
    try:
        settings = Settings.model_validate(tree)
    except ValidationError as error:
        raise _explained(error, given) from None
    _check_together(settings, {".".join(key): each.origin for key, each in given.items()})
    return settings


def _from_config(config: Path | None) -> dict[Key, Given]:
    if config is not None:
        return from_file(config)
    try:
        return from_file(Path(named)) if (named := os.environ.get(CONFIG_VARIABLE)) else {}
    except SidecarError as error:
        raise SidecarError(f"{error} ({CONFIG_VARIABLE} names this file)") from None


def from_file(path: Path) -> dict[Key, Given]:
    # pydantic-settings' TOML source passes over a missing file in silence, and reads only plain UTF-8.
    text = read_typed_text(path)
    try:
        table = tomllib.loads(text)
    except tomllib.TOMLDecodeError as error:
        raise SidecarError(f"{path} is not valid TOML: {error}; {_toml_advice(str(error), text)}") from None

    def spell(key: Key) -> str:
        return ".".join(part if re.fullmatch(r"\w+", part) else json.dumps(part) for part in key)

    return _by_key(table, f"in {path}", spell, path.absolute().parent)


def _toml_advice(problem: str, text: str) -> str:
    if "\N{NO-BREAK SPACE}" in text:
        return "the file holds no-break spaces, as text pasted from a web page does; type plain ones"
    if problem.startswith(("Cannot overwrite", "Cannot declare")):
        return "give each key and each [section] once"
    if re.search("backslash|hex value|'\\\\'", problem):
        return _BACKSLASH_ADVICE
    return 'write key = value, with text in "straight quotes", true or false in lower case, and 1.5 for 1,5'


class _Environment(BaseSettings, Settings):
    model_config = SettingsConfigDict(
        env_prefix="sidecar_", env_nested_delimiter="__", env_ignore_empty=True, enable_decoding=False
    )


def _from_environment() -> dict[Key, Given]:
    source = EnvSettingsSource(_Environment)
    table = source()
    # That leaves out what is no field at the top level: the `_file` forms, and misspellings.
    for variable, value in source.env_vars.items():
        name = variable.removeprefix("sidecar_")
        if (
            not value
            or name in (variable, "config", *_COMMON_NAMES, *table)
            or name.split("__")[0] in _SECTIONS
        ):
            continue
        # Kubernetes sets SIDECAR_CONSOLE_PORT=tcp://... for a service of that name.
        if _nearest_key(tuple(name.split("__")), 0.8) and not value.startswith("tcp://"):
            table[name] = value
    return _by_key(table, "in the environment", lambda key: "SIDECAR_" + "__".join(key).upper())


def _by_key(
    table: Mapping[str, object], place: str, spell: Spelling, folder: Path = Path()
) -> dict[Key, Given]:
    """The settings that are given in one place. A relative path starts at `folder`."""
    found: dict[Key, Given] = {}
    for key, value in _flattened(table):
        origin = f"{spell(key)} {place}"
        if key in FIELDS:
            given = Given(_tidied(key, value, origin, folder), origin)
        elif key in SECRET_FILES:
            key, given = SECRET_FILES[key], Given(_path(value, origin, folder), origin, in_file=True)
        elif example := next((known for known in FIELDS if known[:-1] == key), None):
            raise SidecarError(f"{origin} is a section; set one of its keys, such as {spell(example)}")
        elif nearest := _nearest_key(key):
            raise SidecarError(f"{origin} is not a setting; did you mean {spell(nearest)}?")
        else:
            raise SidecarError(f"{origin} is not a setting; the settings are {', '.join(map(spell, FIELDS))}")
        if key in found and found[key].origin == origin:
            raise SidecarError(f"{origin} is set twice, in different spellings; remove one")
        if key in found:
            raise SidecarError(f"{found[key].origin} and {origin} are both set; remove one")
        found[key] = given
    return found


def _flattened(table: Mapping[str, object], prefix: Key = ()) -> Iterator[tuple[Key, object]]:
    for name, value in table.items():
        key = (*prefix, *(part.strip().lower().replace("-", "_") for part in re.split(r"\.|__", name)))
        if isinstance(value, Mapping) and key not in FIELDS:
            yield from _flattened(value, key)
        elif value is not None:
            yield key, value


def _tidied(key: Key, value: object, origin: str, folder: Path) -> object:
    """Evens out the ways in which people write the same value."""
    if isinstance(value, bool) and _holds(key, int, float):
        return str(value).lower()  # or it would pass for 0 or 1
    if _holds(key, tuple):
        items = _listed(value, origin) if isinstance(value, str) else value
        if isinstance(items, list | tuple):
            return [item.strip().lower() if isinstance(item, str) else item for item in items]
    if isinstance(value, str) and not value.strip() and FIELDS[key].default is None:
        return None
    if _holds(key, Path) and isinstance(value, str | Path):
        if not _URL_LIKE.match(str(value).strip()):
            return _path(value, origin, folder)
        if key != ("state",):
            raise SidecarError(f"{origin} cannot be a URL; use a path")
    if isinstance(value, str) and (key[-1] == "url" or not _holds(key, SecretStr)):
        return value.strip().lower() if key == ("log_level",) else value.strip()
    return value


def _listed(text: str, origin: str) -> object:
    if not text.lstrip().startswith("["):
        return [item for item in text.split(",") if item.strip()]
    try:
        return json.loads(text)
    except ValueError:
        raise SidecarError(f'{origin} is not a list; write a,b or ["a", "b"]') from None


def _path(value: object, origin: str, folder: Path) -> Path:
    if not isinstance(value, str | Path) or not str(value).strip():
        raise SidecarError(f"{origin} is not valid; use a path in quotes")
    if any(letter < " " for letter in str(value)):  # "C:\temp" holds a tab
        raise SidecarError(f"{origin} holds a control character; {_BACKSLASH_ADVICE}")
    return folder / os.path.expanduser(value)  # noqa: PTH111 - Path's own raises on an unknown user


def _secret(key: Key, given: Given) -> str:
    secret = read_secret(Path(str(given.value)), given.origin)
    if key == ("state",) and not _URL_LIKE.match(secret):
        raise SidecarError(f"{given.origin} must name a file that holds a postgresql:// URL")
    return secret


def _explained(error: ValidationError, given: Mapping[Key, Given]) -> SidecarError:
    """The first mistake, in one line. A value that is or might be a secret is never shown."""
    first = error.errors()[0]
    key = next(key for key in given if first["loc"][: len(key)] == key)
    shown = repr(first["input"])
    if first["type"] == "value_error":
        wrong = f"is not valid: {first['msg'].removeprefix('Value error, ')}"
    elif _holds(key, SecretStr) or len(shown) > _LONGEST_SHOWN or re.search("[@={]|://", shown):
        wrong = "is not valid"
    else:
        wrong = f"cannot be {shown}"
    return SidecarError(f"{given[key].origin} {wrong}; use {_what_is_allowed(key)}")


def _what_is_allowed(key: Key) -> str:
    field = FIELDS[key]
    if field.description:
        return field.description
    if _holds(key, int, float):
        low, high = (
            next(getattr(r, name) for r in field.metadata if hasattr(r, name)) for name in ("ge", "le")
        )
        return f"a {'whole ' if _holds(key, int) else ''}number from {low} to {high}"
    if get_origin(field.annotation) is Literal:
        return "one of " + ", ".join(get_args(field.annotation))
    if _holds(key, tuple):
        return "a list of any of " + ", ".join(map(str, field.default))
    if _holds(key, bool):
        return "true or false"
    return "a path in quotes" if _holds(key, Path) else "text in quotes"


def _check_together(settings: Settings, origins: Mapping[str, str]) -> None:
    """Refuses settings that are each valid, but do not go together."""
    broker = broker_url(settings.broker.get_secret_value()) if settings.broker else None
    if settings.broker_password:
        origin = origins["broker_password"]
        if not (broker and broker.username):
            raise SidecarError(f"{origin} needs a user; set broker to mqtt[s]://USER@HOST[:PORT]")
        if broker.password:
            raise SidecarError(f"{origin} is set, and {origins['broker']} has a password; remove one")
    for name in (name for name, value in settings.tls if value):
        origin = origins[f"tls.{name}"]
        if not (broker and broker.scheme == "mqtts"):  # whoever sets these must not get plain text in silence
            raise SidecarError(f"{origin} has no effect without TLS; set broker to mqtts://HOST[:PORT]")
        if name.startswith("key_") and not settings.tls.cert_file:
            raise SidecarError(f"{origin} needs its certificate; set tls.cert_file")
    period, window = origins.get("analysis.period_s"), origins.get("analysis.window_s")
    analysis = settings.analysis
    if period and window and analysis.period_s > analysis.window_s:
        raise SidecarError(
            f"{period} ({analysis.period_s:g}) is longer than {window} ({analysis.window_s:g}); "
            "shorten the period or lengthen the window"
        )
