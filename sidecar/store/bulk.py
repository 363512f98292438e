"""Writes many rows with one statement."""

from collections.abc import Sequence
from functools import cache
from operator import itemgetter

from sqlalchemy import Connection, Table


def upsert(
    connection: Connection, table: Table, values: Sequence[tuple[object, ...]], *, where: str = "TRUE"
) -> None:
    """Inserts or updates by primary key, in order. Each tuple is in the order of the table's columns.

    The tuples go straight to the driver: binding them by name would take longer than storing them.
    """
    if not values:
        return
    if connection.dialect.name == "sqlite":
        connection.exec_driver_sql(_statement(table, "VALUES", "?", where), values)
    elif len(set(map(_key_of(table), values))) < len(values):  # PostgreSQL changes a row once a statement
        connection.exec_driver_sql(_statement(table, "VALUES", "%s", where), values)
    else:
        from sidecar.store.postgresql.arrays import packed

        columns = tuple(map(packed, table.columns, zip(*values, strict=True)))
        connection.exec_driver_sql(_statement(table, "SELECT * FROM unnest", "%s", where), columns)


@cache
def _key_of(table: Table) -> "itemgetter[object]":
    return itemgetter(*(at for at, column in enumerate(table.columns) if column.primary_key))


@cache
def _statement(table: Table, source: str, mark: str, where: str) -> str:
    """SQLite and PostgreSQL spell this alike."""
    names = [column.name for column in table.columns]
    key = [column.name for column in table.primary_key]
    changes = ", ".join(f"{name} = excluded.{name}" for name in names if name not in key)
    action = f"UPDATE SET {changes} WHERE {where}" if changes else "NOTHING"
    return (
        f"INSERT INTO {table.name} ({', '.join(names)}) {source} ({', '.join([mark] * len(names))}) "
        f"ON CONFLICT ({', '.join(key)}) DO {action}"
    )
