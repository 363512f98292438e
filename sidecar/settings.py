"""The three places where a setting can be given. Each value remembers where it came from."""

import hashlib
import json
import os
import re
import tomllib
from collections.abc import Callable, Container, Iterator, Mapping
from dataclasses import dataclass
from difflib import SequenceMatcher, get_close_matches
from pathlib import Path
from typing import Annotated, Any, Literal, NamedTuple, TypeAlias, get_args, get_origin
from urllib.parse import parse_qs, unquote, urlsplit

import platformdirs
from pydantic import (
    BaseModel,
    ConfigDict,
    Field,
    SecretStr,
    StringConstraints,
    ValidationError,
    field_validator,
)
from pydantic.fields import FieldInfo
from pydantic_settings import BaseSettings, PydanticBaseSettingsSource, SettingsConfigDict

from sidecar.errors import SidecarError
from sidecar.typed_files import read_secret, read_typed_text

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


ServerName: TypeAlias = Annotated[str, Field(pattern=r"^[A-Za-z0-9][A-Za-z0-9_.-]{0,63}$")]
AnalysisName: TypeAlias = Literal["identity", "collusion", "skill"]
AlertKind: TypeAlias = Literal[
    "pact", "feeding", "team-betrayal", "alias", "watchlist", "account-sharing", "smurf"
]
WebAddress: TypeAlias = Annotated[str, Field(pattern=r"^https?://[^/\s?#@]+/?$", max_length=300)]
PlayerName: TypeAlias = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1)]


class AllowedPair(NamedTuple):
    """Each is an id, a GUID, a SteamID or a name."""

    one: PlayerName
    other: PlayerName


class Section(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)


class AnalysisSettings(Section):
    window_s: float = Field(default=300.0, ge=10, le=7200)
    period_s: float = Field(default=10.0, ge=1, le=7200)
    include_bots: bool = False
    false_alerts_per_100_matches: float = Field(default=2.0, ge=0.1, le=50)
    """What the collusion alerts may cost in all. More catches more."""
    allowed_pairs: tuple[AllowedPair, ...] = ()
    enabled: tuple[AnalysisName, ...] = ("identity", "collusion", "skill")


class RetentionSettings(Section):
    """Days for which an absent player is kept. 0 sets no limit."""

    days: int = Field(default=365, ge=0, le=36500)
    visitor_days: int = Field(default=30, ge=0, le=36500)


class ConsoleSettings(Section):
    enabled: bool = True
    """Whether `sidecar run` starts it."""
    host: str = Field(default="127.0.0.1", min_length=1)
    port: int | None = Field(default=None, ge=0, le=65535)
    url: WebAddress | None = None
    """Where people reach it, if not at `host` and `port`."""
    read_token: SecretStr | None = None


class MetricsSettings(Section):
    host: str = Field(default="127.0.0.1", min_length=1)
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
    kinds: tuple[AlertKind, ...] = get_args(AlertKind)
    min_p: float = Field(default=0.0, ge=0, le=1)


class Settings(Section):
    server: ServerName = "game"
    state: Path | DatabaseUrl | None = None
    journals: Path | None = None
    """The folder that holds `journals/`, if not the state folder."""
    broker: SecretStr | None = None
    """`mqtt[s]://HOST:PORT`. A secret, because the URL may hold a password."""
    broker_password: SecretStr | None = None
    embedded_port: int = Field(default=1883, ge=0, le=65535)
    admin_token: SecretStr | None = None
    feed_secret: SecretStr | None = None
    log_level: Literal["debug", "info", "warning", "error"] = "info"
    analysis: AnalysisSettings = AnalysisSettings()
    retention: RetentionSettings = RetentionSettings()
    console: ConsoleSettings = ConsoleSettings()
    metrics: MetricsSettings = MetricsSettings()
    tls: TlsSettings = TlsSettings()
    discord: HookSettings = HookSettings()
    webhook: HookSettings = HookSettings()

    @field_validator("state", mode="before")
    @classmethod
    def _folder_or_database(cls, state: object) -> object:
        if isinstance(state, str | Path):
            return DatabaseUrl(str(state).strip()) if is_url(str(state)) else Path(state)
        return state


Key: TypeAlias = tuple[str, ...]


def _walk(model: type[BaseModel], prefix: Key) -> Iterator[tuple[Key, FieldInfo]]:
    for name, field in model.model_fields.items():
        kind = field.annotation
        if get_origin(kind) is None and isinstance(kind, type) and issubclass(kind, BaseModel):
            yield from _walk(kind, (*prefix, name))
        else:
            yield (*prefix, name), field


FIELDS: dict[Key, FieldInfo] = dict(_walk(Settings, ()))
SECTIONS: set[Key] = {key[:depth] for key in FIELDS for depth in range(1, len(key))}


def normalised(name: str) -> str:
    return name.strip().lower().replace("-", "_")


def holds(key: Key, kind: type) -> bool:
    annotation = FIELDS[key].annotation
    return kind in (annotation, get_origin(annotation), *get_args(annotation))


SECRETS: tuple[Key, ...] = (("state",), *(key for key in FIELDS if holds(key, SecretStr)))
SECRET_FILES: dict[Key, Key] = {(*key[:-1], f"{key[-1]}_file"): key for key in SECRETS}
"""`admin_token_file` names the file that holds `admin_token`."""

_KEYS = (*FIELDS, *SECRET_FILES)
_FULL_NAMES = {"_".join(key): key for key in _KEYS}
_ANYONES = ("host", "port", "url", "url_file", "ca_file", "cert_file", "key_file")
_DISTINCTIVE_NAMES = {key[-1]: key for key in _KEYS if key[-1] not in _ANYONES}


def resembles_a_setting(unknown: Key) -> bool:
    """A bare `port`, `host` or `url` is anyone's, so those count only with their section."""
    names = _FULL_NAMES | _DISTINCTIVE_NAMES
    return any(_nearest(spelling, 0.8, names) for spelling in (unknown, ("_".join(unknown),)))


def suggestion(unknown: Key, spell: Callable[[Key], str]) -> str:
    """Looks in its own section first, then everywhere, so that a key in the wrong section finds its place."""
    siblings = {key[-1]: key for key in _KEYS if key[:-1] == unknown[:-1]} if unknown[:-1] else {}
    if nearest := _nearest(unknown, 0.65, siblings) or _nearest(unknown, 0.65, _names_for(unknown)):
        return f"did you mean {spell(nearest)}?"
    return "the settings are " + ", ".join(map(spell, FIELDS))


def _names_for(unknown: Key) -> dict[str, Key]:
    """A name that several sections have stands for the one most like the section that was written."""
    likeness = {key: SequenceMatcher(None, unknown[0], key[0]).ratio() for key in reversed(_KEYS)}
    return {key[-1]: key for key in sorted(likeness, key=likeness.__getitem__)} | _FULL_NAMES


def _nearest(unknown: Key, cutoff: float, names: dict[str, Key]) -> Key | None:
    close = get_close_matches(unknown[-1], names, n=1, cutoff=cutoff)
    return names[close[0]] if close else None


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


CONFIG_VARIABLE = "SIDECAR_CONFIG"
_PREFIX = "SIDECAR_"
_BACKSLASH_ADVICE = "put a path with backslashes in 'single quotes'"


@dataclass(frozen=True)
class Given:
    value: object
    origin: str
    """The key as it is spelt there, and the place: `SIDECAR_SERVER in the environment`."""
    secret_file: Path | None = None
    """Where the value is to be read."""


class Layer(PydanticBaseSettingsSource):
    def __init__(self, place: str, spell: Callable[[Key], str], folder: Path | None = None) -> None:
        super().__init__(BaseSettings)
        self.given: dict[Key, Given] = {}
        self._place = place
        self._spell = spell
        self._folder = folder

    def add(self, key: Key, value: object) -> None:
        origin = f"{self._spell(key)} {self._place}"
        if key in SECTIONS:
            example = next(known for known in FIELDS if known[: len(key)] == key)
            raise SidecarError(f"{origin} is a section; set one of its keys, such as {self._spell(example)}")
        if key not in FIELDS and key not in SECRET_FILES:
            raise SidecarError(f"{origin} is not a setting; {suggestion(key, self._spell)}")
        if key not in SECRET_FILES:
            given = Given(self._tidied(key, value, origin), origin)
        elif isinstance(value, str | Path) and str(value).strip():
            key, given = SECRET_FILES[key], Given(None, origin, self._path(value, origin))
        else:
            raise SidecarError(f"{origin} is not valid; use a path in quotes")
        if earlier := self.given.get(key):
            if earlier.origin == origin:
                raise SidecarError(f"{origin} is set twice, in different spellings; remove one")
            raise SidecarError(f"{earlier.origin} and {origin} are both set; remove one")
        self.given[key] = given

    def read_secrets(self, overridden: Container[Key]) -> None:
        for key, given in self.given.items():
            if given.secret_file and key not in overridden:
                secret = read_secret(given.secret_file, given.origin)
                if key == ("state",) and not is_url(secret):
                    raise SidecarError(f"{given.origin} must name a file that holds a postgresql:// URL")
                self.given[key] = Given(secret, given.origin, given.secret_file)

    def __call__(self) -> dict[str, Any]:
        tree: dict[str, Any] = {}
        for key, given in self.given.items():
            branch = tree
            for section in key[:-1]:
                branch = branch.setdefault(section, {})
            branch[key[-1]] = given.value
        return tree

    def get_field_value(self, field: FieldInfo, field_name: str) -> tuple[Any, str, bool]:
        return self().get(field_name), field_name, False

    def _tidied(self, key: Key, value: object, origin: str) -> object:
        if isinstance(value, bool) and (holds(key, int) or holds(key, float)):
            return str(value).lower()  # or it would pass for 0 or 1
        if holds(key, tuple):
            items = _listed(value, origin) if isinstance(value, str) else value
            if isinstance(items, list | tuple):
                return [item.strip().lower() if isinstance(item, str) else item for item in items]
        if isinstance(value, str) and not value.strip() and FIELDS[key].default is None:
            return None
        if holds(key, Path) and isinstance(value, str | Path):
            if not is_url(str(value)):
                return self._path(value, origin)
            if key != ("state",):
                raise SidecarError(f"{origin} cannot be a URL; use a path")
        if isinstance(value, str) and (key[-1] == "url" or not holds(key, SecretStr)):
            return value.strip().lower() if key == ("log_level",) else value.strip()
        return value

    def _path(self, value: str | Path, origin: str) -> Path:
        if any(letter < " " for letter in str(value)):  # "C:\temp" holds a tab
            raise SidecarError(f"{origin} holds a control character; {_BACKSLASH_ADVICE}")
        path = Path(os.path.expanduser(value))  # noqa: PTH111 - Path's own raises on an unknown user
        return self._folder / path if self._folder else path


def from_flags(flags: Mapping[str, object]) -> Layer:
    layer = Layer("on the command line", lambda key: "--" + key[-1].replace("_", "-"))
    for key, value in _flattened(flags):
        if value is not None:
            layer.add(key, value)
    return layer


def from_environment() -> Layer:
    layer = Layer("in the environment", lambda key: _PREFIX + "__".join(key).upper())
    for name, value in sorted(os.environ.items()):
        name = name.upper()
        if not name.startswith(_PREFIX) or name == CONFIG_VARIABLE or not value:
            continue
        key = tuple(name.removeprefix(_PREFIX).lower().split("__"))
        # Others use the prefix too: Kubernetes sets SIDECAR_CONSOLE_PORT=tcp://... for such a service.
        misspelt = resembles_a_setting(key) and not value.startswith("tcp://")
        if key in FIELDS or key in SECRET_FILES or key[:1] in SECTIONS or misspelt:
            layer.add(key, value)
    return layer


def from_file(path: Path) -> Layer:
    layer = Layer(f"in {path}", _as_in_toml, path.absolute().parent)
    text = read_typed_text(path)
    try:
        table = tomllib.loads(text)
    except tomllib.TOMLDecodeError as error:
        raise SidecarError(f"{path} is not valid TOML: {error}; {_toml_advice(str(error), text)}") from None
    for key, value in _flattened(table):
        layer.add(key, value)
    return layer


def _as_in_toml(key: Key) -> str:
    return ".".join(part if re.fullmatch(r"\w+", part) else json.dumps(part) for part in key)


def _toml_advice(problem: str, text: str) -> str:
    if "\N{NO-BREAK SPACE}" in text:
        return "the file holds no-break spaces, as text pasted from a web page does; type plain ones"
    if problem.startswith(("Cannot overwrite", "Cannot declare")):
        return "give each key and each [section] once"
    if re.search("backslash|hex value|'\\\\'", problem):
        return _BACKSLASH_ADVICE
    return 'write key = value, with text in "straight quotes", true or false in lower case, and 1.5 for 1,5'


def _flattened(table: Mapping[str, object], prefix: Key = ()) -> Iterator[tuple[Key, object]]:
    for name, value in table.items():
        key = (*prefix, *map(normalised, re.split(r"\.|__", name)))
        if isinstance(value, Mapping) and key not in FIELDS:
            yield from _flattened(value, key)
        else:
            yield key, value


def _listed(text: str, origin: str) -> object:
    if not text.lstrip().startswith("["):
        return [item for item in text.split(",") if item.strip()]
    try:
        return json.loads(text)
    except ValueError:
        raise SidecarError(f'{origin} is not a list; write a,b or ["a", "b"]') from None


def default_state_dir() -> Path:
    return platformdirs.user_state_path("game-sidecar", appauthor=False)


def load_settings(config: Path | None, flags: Mapping[str, object]) -> Settings:
    """A flag that is None is unset. One in a section is `analysis.period_s`, or a nested mapping."""
    layers = [from_flags(flags), from_environment(), *_file_layer(config)]
    given: dict[Key, Given] = {}
    for layer in layers:
        layer.read_secrets(overridden=given)
        given = layer.given | given
    try:
        settings = _merged(layers)
    except ValidationError as error:
        raise _explained(error, given) from None  # pydantic's own text quotes the input
    _check_state(settings, given)
    _check_broker(settings, given)
    _check_tls(settings, given)
    _check_hooks(settings, given)
    _check_period(settings, given)
    return settings


def _file_layer(config: Path | None) -> list[Layer]:
    if config is not None:
        return [from_file(config)]
    if named := os.environ.get(CONFIG_VARIABLE):
        try:
            return [from_file(Path(named))]
        except SidecarError as error:
            raise SidecarError(f"{error} ({CONFIG_VARIABLE} names this file)") from None
    return []


def _merged(layers: list[Layer]) -> Settings:
    class Layered(BaseSettings, Settings):
        model_config = SettingsConfigDict(extra="forbid", frozen=True)

        @classmethod
        def settings_customise_sources(
            cls, *_: object, **__: object
        ) -> tuple[PydanticBaseSettingsSource, ...]:
            return tuple(layers)

    layered = Layered()
    return Settings.model_construct(layered.model_fields_set, **dict(layered))


def _explained(error: ValidationError, given: Mapping[Key, Given]) -> SidecarError:
    first = error.errors()[0]
    key = next(key for key in given if first["loc"][: len(key)] == key)
    value = shown(key, first["input"])
    wrong = f"cannot be {value}" if value else "is not valid"
    return SidecarError(f"{given[key].origin} {wrong}; use {what_is_allowed(key)}")


def _check_state(settings: Settings, given: Mapping[Key, Given]) -> None:
    state = settings.state
    if isinstance(state, DatabaseUrl) and (mistake := database_mistake(state.get_secret_value())):
        raise SidecarError(
            f"{given['state',].origin} is not valid: {mistake}; "
            "use a folder, or postgresql://[user[:password]@]HOST[:PORT]/DATABASE"
        )


def _check_broker(settings: Settings, given: Mapping[Key, Given]) -> None:
    if settings.broker and (mistake := broker_mistake(settings.broker.get_secret_value())):
        origin = given["broker",].origin
        raise SidecarError(f"{origin} is not valid: {mistake}; use mqtt[s]://[user[:password]@]HOST[:PORT]")
    if settings.broker_password:
        origin = given["broker_password",].origin
        parts = urlsplit(settings.broker.get_secret_value() if settings.broker else "")
        if not parts.username:
            raise SidecarError(f"{origin} needs a user; set broker to mqtt[s]://USER@HOST[:PORT]")
        if parts.password:
            raise SidecarError(f"{origin} is set, and {given['broker',].origin} has a password; remove one")


def _check_tls(settings: Settings, given: Mapping[Key, Given]) -> None:
    """Whoever sets these expects TLS, and must not get plain text in silence."""
    origins = [given["tls", name].origin for name, value in settings.tls if value]
    if origins and not (settings.broker and settings.broker.get_secret_value().lower().startswith("mqtts:")):
        raise SidecarError(f"{origins[0]} has no effect without TLS; set broker to mqtts://HOST[:PORT]")
    for name in ("key_file", "key_password"):
        if getattr(settings.tls, name) and not settings.tls.cert_file:
            raise SidecarError(f"{given['tls', name].origin} needs its certificate; set tls.cert_file")


def _check_hooks(settings: Settings, given: Mapping[Key, Given]) -> None:
    for section, url, check in (
        ("discord", settings.discord.url, discord_mistake),
        ("webhook", settings.webhook.url, webhook_mistake),
    ):
        if url and (mistake := check(url.get_secret_value())):
            raise SidecarError(f"{given[section, 'url'].origin} is not valid: {mistake}")


def _check_period(settings: Settings, given: Mapping[Key, Given]) -> None:
    period, window = given.get(("analysis", "period_s")), given.get(("analysis", "window_s"))
    analysis = settings.analysis
    if period and window and analysis.period_s > analysis.window_s:
        raise SidecarError(
            f"{period.origin} ({analysis.period_s:g}) is longer than {window.origin} "
            f"({analysis.window_s:g}); shorten the period or lengthen the window"
        )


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
