"""Stores models that were fitted while other processes could write."""

from collections.abc import Sequence

from sqlalchemy import Connection, select

from sidecar.records import Fitted
from sidecar.state import tombstone
from sidecar.store.bulk import upsert
from sidecar.store.database import take_stamps
from sidecar.store.schema import counter, models


def put_unless_outdated(connection: Connection, fitted: Sequence[Fitted], seen: int) -> bool:
    named = select(models.c.name, models.c.stamp, models.c.taught_by)
    before = connection.execute(named.where(models.c.name.in_([each.name for each in fitted]))).all()
    last_removal = connection.execute(select(counter.c.last_removal)).scalar_one()
    if max([last_removal, *(row.stamp for row in before)]) > seen:
        return False
    (stamp,) = take_stamps(connection)
    taught = {row.name: row.taught_by.split() for row in before}
    for each in fitted:
        teachers = {*map(tombstone, each.taught_by), *(taught.get(each.name, ()) if each.inherits else ())}
        upsert(connection, models, [(each.name, stamp, " ".join(sorted(teachers)), each.data)])
    return True
