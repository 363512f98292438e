"""Stores the latest revision of each alert."""

from collections.abc import Sequence

from msgspec.msgpack import decode
from sqlalchemy import Connection, bindparam, select

from sidecar.messages import Alert
from sidecar.records import Case
from sidecar.store.database import upsert
from sidecar.store.schema import cases, join_mentions, pack

# A case only moves forward: to a later revision, or from provisional to settled.
_FORWARD = (
    "excluded.revision > cases.revision OR (excluded.revision = cases.revision"
    " AND (excluded.provisional_in IS NULL OR cases.provisional_in IS NOT NULL))"
)
_SINCE = (
    select(cases.c.alert, cases.c.provisional_in)
    .where(cases.c.stamp > bindparam("seen"))
    .order_by(cases.c.stamp, cases.c.id)
)


def pack_alert(alert: Alert) -> bytes:
    return pack(alert.model_dump(by_alias=True))


def unpack_alert(data: bytes) -> Alert:
    return Alert.model_validate(decode(data))


def save(connection: Connection, revised: Sequence[Case], stamp: int) -> None:
    values = [
        (
            case.alert.case,
            stamp,
            case.alert.revision,
            case.provisional_in,
            join_mentions(case.alert.mentions()),
            pack_alert(case.alert),
        )
        for case in revised
    ]
    upsert(connection, cases, values, where=_FORWARD)


def since(connection: Connection, seen: int) -> list[Case]:
    found = connection.execute(_SINCE, {"seen": seen})
    return [Case(unpack_alert(alert), provisional_in) for alert, provisional_in in found]
