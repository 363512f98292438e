"""Sends a column of values as one binary array, which takes a fraction of the time of a statement a row."""

from collections.abc import Callable, Sequence
from struct import Struct
from typing import Any

from psycopg.adapt import AdaptersMap, Dumper
from psycopg.postgres import types
from psycopg.pq import Format
from sqlalchemy import Column

from sidecar.store.postgresql.text import encoded

_HEADER = Struct("!iiIii").pack
"""Dimensions, whether any item is null, the items' type, their number, and the first index."""
_LENGTH = Struct("!i").pack
_NULL = _LENGTH(-1)
_FORMS: dict[type, tuple[str, Callable[[Any], bytes]]] = {
    str: ("text", encoded),
    bytes: ("bytea", bytes),
    int: ("int8", Struct("!q").pack),
    float: ("float8", Struct("!d").pack),
    bool: ("bool", Struct("?").pack),
}
# psycopg picks a dumper, and with it the parameter's type, by the class of the value.
_ARRAYS = {kind: type(f"{name}_array", (bytes,), {}) for kind, (name, _) in _FORMS.items()}


class _AsPacked(Dumper):
    format = Format.BINARY

    def dump(self, obj: bytes) -> bytes:
        return obj


def send_packed_arrays(adapters: AdaptersMap) -> None:
    for kind, (name, _) in _FORMS.items():
        dumper = type(f"{name}_dumper", (_AsPacked,), {"oid": types[name].array_oid})
        adapters.register_dumper(_ARRAYS[kind], dumper)


def packed(column: Column[Any], values: Sequence[object]) -> object:
    kind = column.type.python_type
    name, encode = _FORMS[kind]
    items: dict[object, bytes] = {None: _NULL}
    for value in set(values) - {None}:
        data = encode(value)
        items[value] = _LENGTH(len(data)) + data
    header = _HEADER(1, None in values, types[name].oid, len(values), 1)
    return _ARRAYS[kind](header + b"".join(map(items.__getitem__, values)))
