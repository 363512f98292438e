"""The store in PostgreSQL, for a fleet. Importing this needs psycopg, which is an optional extra."""

from sidecar.store.postgresql.backend import Postgresql

__all__ = ["Postgresql"]
