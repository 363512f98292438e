"""Writes many rows with one statement."""

from collections.abc import Sequence
from functools import cache

from sqlalchemy import Connection, Table


def upsert(
    connection: Connection, table: Table, values: Sequence[tuple[object, ...]], *, where: str = "TRUE"
) -> None:
    """Inserts or updates by primary key. Each tuple is in the order of the table's columns.

    The tuples go straight to the driver: binding them by name would take longer than storing them.
    """
    if values:
        mark = "?" if connection.dialect.paramstyle == "qmark" else "%s"
        connection.exec_driver_sql(_statement(table, mark, where), values)


@cache
def _statement(table: Table, mark: str, where: str) -> str:
    """SQLite and PostgreSQL spell this alike."""
    names = [column.name for column in table.columns]
    key = [column.name for column in table.primary_key]
    changes = ", ".join(f"{name} = excluded.{name}" for name in names if name not in key)
    action = f"UPDATE SET {changes} WHERE {where}" if changes else "NOTHING"
    return (
        f"INSERT INTO {table.name} ({', '.join(names)}) VALUES ({', '.join([mark] * len(names))}) "
        f"ON CONFLICT ({', '.join(key)}) DO {action}"
    )
