"""Flags over the environment over the file over the defaults."""

import os
from collections.abc import Mapping
from pathlib import Path
from urllib.parse import urlsplit

import platformdirs
from pydantic import ValidationError
from pydantic_settings import BaseSettings, PydanticBaseSettingsSource, SettingsConfigDict

from sidecar.errors import SidecarError
from sidecar.settings.database_url import DatabaseUrl, database_mistake
from sidecar.settings.keys import Key
from sidecar.settings.layers import CONFIG_VARIABLE, Given, Layer, from_environment, from_file, from_flags
from sidecar.settings.mistakes import broker_mistake, discord_mistake, shown, webhook_mistake, what_is_allowed
from sidecar.settings.model import Settings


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
