"""Reads and writes every table, a batch of rows at a time."""

from collections.abc import Iterable, Iterator
from typing import Any

from msgspec import Struct
from sqlalchemy import Connection, MetaData, column, delete, func, insert, inspect, select, table

from sidecar.errors import SidecarError
from sidecar.store import schema

BATCH_ROWS = 500


class RowBatch(Struct, frozen=True):
    table: str
    columns: list[str]
    rows: list[tuple[Any, ...]]


def read_all(connection: Connection) -> Iterator[RowBatch]:
    for each in schema.metadata.sorted_tables:
        names = [str(name) for name in each.columns.keys()]  # noqa: SIM118 - it iterates over columns
        with connection.execute(select(each).execution_options(yield_per=BATCH_ROWS)) as found:
            for rows in found.partitions(BATCH_ROWS):
                yield RowBatch(str(each.name), names, [tuple(row) for row in rows])


def replace_all(connection: Connection, batches: Iterable[RowBatch], revision: str) -> None:
    """`revision` is the schema that the batches are in. An older one is built, filled and then upgraded."""
    if revision == schema.REVISION:
        _fill(connection, batches)
        return
    from sidecar.store import migrations

    for name in (*reversed(_tables(connection).sorted_tables), "alembic_version"):
        connection.exec_driver_sql(f"DROP TABLE {name}")
    migrations.upgrade(connection, revision)
    _fill(connection, batches)
    migrations.upgrade(connection)


def holds_anything(connection: Connection) -> bool:
    tables = (each for each in schema.metadata.sorted_tables if each is not schema.counter)
    return any(connection.execute(select(1).select_from(each).limit(1)).first() for each in tables)


def count_matches(connection: Connection) -> int:
    return connection.execute(select(func.count()).select_from(schema.matches)).scalar_one()


def _tables(connection: Connection) -> MetaData:
    """As they are in the database, which may be at any revision."""
    found = MetaData()
    names = set(inspect(connection).get_table_names()) - {"alembic_version"}
    found.reflect(connection, only=sorted(names))
    return found


def _fill(connection: Connection, batches: Iterable[RowBatch]) -> None:
    present = _tables(connection)
    for each in reversed(present.sorted_tables):
        connection.execute(delete(each))
    for batch in batches:
        known = present.tables.get(batch.table)
        if known is None or not all(name in known.columns for name in batch.columns):
            raise SidecarError(f"the table {batch.table!r} is not as this version knows it: upgrade")
        untyped = table(known.name, *map(column, batch.columns))  # so that each value is stored as it was
        connection.execute(
            insert(untyped), [dict(zip(batch.columns, row, strict=True)) for row in batch.rows]
        )
