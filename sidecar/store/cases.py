"""The latest revision of each alert."""

from collections.abc import Sequence

from msgspec.msgpack import decode
from sqlalchemy import Connection, bindparam, select

from sidecar.messages import Alert
from sidecar.records import Case
from sidecar.store.aggregates import pack
from sidecar.store.bulk import upsert
from sidecar.store.schema import cases, join_mentions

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


def save(connection: Connection, revised: Sequence[Case], stamp: int) -> None:
    values = [
        (
            case.alert.case,
            stamp,
            case.alert.revision,
            case.provisional_in,
            join_mentions(case.alert.mentions()),
            pack(case.alert.model_dump(by_alias=True)),
        )
        for case in revised
    ]
    upsert(connection, cases, values, where=_FORWARD)


def since(connection: Connection, seen: int) -> list[Case]:
    found = connection.execute(_SINCE, {"seen": seen})
    return [Case(Alert.model_validate(decode(alert)), provisional_in) for alert, provisional_in in found]
