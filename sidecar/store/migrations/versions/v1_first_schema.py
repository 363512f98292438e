"""The first schema."""

import secrets

from alembic import op
from sqlalchemy import BigInteger, Boolean, Column, Double, Integer, LargeBinary, Text

revision = "1"
down_revision = None

# Sorts by bytes, as SQLite does, whatever the locale of the database.
_TEXT = Text().with_variant(Text(collation="C"), "postgresql")


def _keys(*names: str) -> list[Column[str]]:
    return [Column(name, _TEXT, primary_key=True) for name in names]


def _texts(*names: str) -> list[Column[str]]:
    return [Column(name, _TEXT, nullable=False) for name in names]


def _stamp() -> Column[int]:
    return Column("stamp", BigInteger, nullable=False)


def _blob(name: str) -> Column[bytes]:
    return Column(name, LargeBinary, nullable=False)


def upgrade() -> None:
    counter = op.create_table(
        "counter", _stamp(), Column("last_removal", BigInteger, nullable=False), *_texts("store_id")
    )
    op.bulk_insert(counter, [{"stamp": 0, "last_removal": 0, "store_id": secrets.token_hex(8)}])
    op.create_table(
        "matches",
        *_keys("key"),
        _stamp(),
        *_texts("server"),
        Column("date", Double, nullable=False),
        _blob("header"),
        Column("learned_at", Double, nullable=False),
    )
    op.create_table(
        "ledger_rows",
        Column("stamp", BigInteger, primary_key=True),
        Column("ordinal", Integer, primary_key=True),
        *_texts("player", "other", "ledger", "scope"),
        _blob("data"),
        sqlite_with_rowid=False,
    )
    op.create_table("ledger_states", *_keys("player", "other", "ledger", "scope"), _stamp(), _blob("data"))
    op.create_table(
        "cases",
        *_keys("id"),
        _stamp(),
        Column("revision", Integer, nullable=False),
        Column("provisional_in", _TEXT),
        *_texts("mentions"),
        _blob("alert"),
    )
    op.create_table("tombstones", *_keys("digest"), _stamp(), Column("erased_at", Double, nullable=False))
    op.create_table("models", *_keys("name"), _stamp(), *_texts("taught_by"), _blob("data"))
    op.create_table("scrubs", *_keys("server"), _stamp())
    op.create_table("servers", *_keys("name"), _stamp())
    op.create_table(
        "outbox",
        Column("stamp", BigInteger, primary_key=True, autoincrement=False),
        *_texts("server", "digest", "topic"),
        Column("retain", Boolean, nullable=False),
        *_texts("mentions", "payload"),
    )
    op.create_table("retained", *_keys("server", "topic"), _stamp(), *_texts("mentions", "payload"))
    op.create_table("watches", *_keys("player"), _stamp(), *_texts("reason", "note"))
    op.create_table("merges", *_keys("case_id"), _stamp(), *_texts("player", "other"))
    op.create_table("allowances", *_keys("player", "other"), _stamp())
    op.create_table(
        "audit",
        Column("stamp", BigInteger, primary_key=True, autoincrement=False),
        Column("at", Double, nullable=False),
        *_texts("action"),
        Column("case_id", _TEXT),
        *_texts("mentions", "note", "author"),
    )
    op.create_table(
        "transactions",
        *_keys("digest"),
        *_texts("request"),
        Column("at", Double, nullable=False),
        Column("first_stamp", BigInteger, nullable=False),
        Column("last_stamp", BigInteger, nullable=False),
    )
    op.create_table(
        "notices",
        *_keys("hook", "case_id"),
        *_texts("server"),
        _stamp(),
        *_texts("progress"),
        Column("queued_at", Double, nullable=False),
    )
    op.create_index("matches_by_stamp", "matches", ["stamp"], unique=True)
    op.create_index("cases_by_stamp", "cases", ["stamp"])
    op.create_index("tombstones_by_stamp", "tombstones", ["stamp"])
    op.create_index("outbox_by_server", "outbox", ["server", "stamp"])
    op.create_index("outbox_by_digest", "outbox", ["digest"])
