"""What tells copies of a match apart, and what undoes one that was cut short."""

from alembic import op
from msgspec.msgpack import decode
from sqlalchemy import BigInteger, Boolean, Column, Integer, LargeBinary, Text, column, select, table

from sidecar.records import MatchHeader
from sidecar.store.copies import outline

revision = "2"
down_revision = "1"

_TEXT = Text().with_variant(Text(collation="C"), "postgresql")
_BATCH = 2000


def upgrade() -> None:
    op.create_table(
        "fingerprints",
        Column("key", _TEXT, primary_key=True),
        Column("stamp", BigInteger, nullable=False),
        Column("loaded", Boolean, nullable=False),
        Column("marks", _TEXT, nullable=False),
        Column("data", LargeBinary, nullable=False),
    )
    op.create_index("fingerprints_by_stamp", "fingerprints", ["loaded", "stamp"])
    op.create_table(
        "cut_cases",
        Column("case_id", _TEXT, primary_key=True),
        Column("key", _TEXT, nullable=False),
        Column("revision", Integer, nullable=False),
        Column("sent", Boolean, nullable=False),
        Column("provisional_in", _TEXT),
        Column("alert", LargeBinary),
    )
    outlines = op.create_table(
        "outlines", Column("outline", _TEXT, primary_key=True), Column("key", _TEXT, primary_key=True)
    )
    matches = table("matches", column("key", Text), column("header", LargeBinary))
    connection, last = op.get_bind(), ""
    in_order = select(matches).order_by(matches.c.key).limit(_BATCH)
    while batch := connection.execute(in_order.where(matches.c.key > last)).all():
        values = [{"outline": outline(decode(header, type=MatchHeader)), "key": key} for key, header in batch]
        connection.execute(outlines.insert(), values)
        last = batch[-1].key
