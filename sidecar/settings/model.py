"""What can be set."""

from pathlib import Path
from typing import Annotated, Literal, NamedTuple, TypeAlias, get_args

from pydantic import BaseModel, ConfigDict, Field, SecretStr, StringConstraints, field_validator

from sidecar.settings.database_url import DatabaseUrl, is_url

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
