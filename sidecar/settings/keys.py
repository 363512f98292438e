"""The names of the settings, read off the model, and how people misspell them."""

from collections.abc import Callable, Iterator
from difflib import get_close_matches
from typing import TypeAlias, get_args, get_origin

from pydantic import BaseModel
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


def resembles_a_setting(unknown: Key) -> bool:
    return _nearest(unknown, cutoff=0.8) is not None


def suggestion(unknown: Key, spell: Callable[[Key], str]) -> str:
    if nearest := _nearest(unknown, cutoff=0.65):
        return f"did you mean {spell(nearest)}?"
    return "the settings are " + ", ".join(map(spell, FIELDS))


def _nearest(unknown: Key, cutoff: float) -> Key | None:
    """Compares bare names first, so that a key in the wrong section finds its place."""
    names = {key[-1]: key for key in FIELDS} | {"_".join(key): key for key in FIELDS}
    close = get_close_matches(unknown[-1], names, n=1, cutoff=cutoff)
    return names[close[0]] if close else None
