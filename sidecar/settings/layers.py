"""The three places where a setting can be given. Each value remembers where it came from."""

import json
import os
import re
import tomllib
from collections.abc import Callable, Container, Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from pydantic import SecretStr
from pydantic.fields import FieldInfo
from pydantic_settings import BaseSettings, PydanticBaseSettingsSource

from sidecar.errors import SidecarError
from sidecar.settings.database_url import is_url
from sidecar.settings.keys import (
    FIELDS,
    SECRET_FILES,
    SECTIONS,
    Key,
    holds,
    normalised,
    resembles_a_setting,
    suggestion,
)
from sidecar.settings.secret_files import read_secret
from sidecar.settings.typed_files import read_typed_text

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
