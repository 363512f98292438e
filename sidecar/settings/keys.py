"""The names of the settings, read off the model, and how people misspell them."""

from collections.abc import Callable, Iterator
from difflib import SequenceMatcher, get_close_matches
from typing import TypeAlias, get_args, get_origin

from pydantic import BaseModel, SecretStr
from pydantic.fields import FieldInfo

from sidecar.settings.model import Settings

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
