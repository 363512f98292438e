"""PostgreSQL's text cannot hold NUL, so it is stored as U+FFFF and `0`, and U+FFFF as itself and `1`."""

from psycopg.abc import Buffer
from psycopg.adapt import AdaptersMap, Dumper, Loader
from psycopg.postgres import types
from psycopg.pq import Format


def encoded(text: str) -> bytes:
    return text.replace("\uffff", "\uffff1").replace("\0", "\uffff0").encode()


class _TextDumper(Dumper):
    def dump(self, obj: str) -> bytes:
        return encoded(obj)


class _BinaryDumper(_TextDumper):
    format = Format.BINARY
    oid = types["text"].oid


class _Loader(Loader):
    def load(self, data: Buffer) -> str:
        text = str(data, "utf-8")
        return text.replace("\uffff0", "\0").replace("\uffff1", "\uffff") if "\uffff" in text else text


def keep_any_text(adapters: AdaptersMap) -> None:
    adapters.register_dumper(str, _BinaryDumper)
    adapters.register_dumper(str, _TextDumper)
    adapters.register_loader("text", _Loader)
