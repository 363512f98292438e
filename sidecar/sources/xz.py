"""Unpacks xz within a memory limit, which `lzma.LZMAFile` does not offer."""

import io
import lzma

MAX_MEMORY_BYTES = 256 * 1024 * 1024
"""`xz -9` needs 65 MiB."""


class XzReader(io.BufferedIOBase):
    def __init__(self, raw: io.BufferedReader) -> None:
        self._raw = raw
        self._unpacker = lzma.LZMADecompressor(memlimit=MAX_MEMORY_BYTES)

    def read1(self, size: int = -1, /) -> bytes:
        while True:
            packed = b""
            if self._unpacker.eof:
                packed = self._unpacker.unused_data
                while not (packed := packed.lstrip(b"\0")):  # padding between streams
                    if not (packed := self._raw.read(io.DEFAULT_BUFFER_SIZE)):
                        return b""
                self._unpacker = lzma.LZMADecompressor(memlimit=MAX_MEMORY_BYTES)
            elif self._unpacker.needs_input and not (packed := self._raw.read(io.DEFAULT_BUFFER_SIZE)):
                raise EOFError
            if data := self._unpacker.decompress(packed, size):
                return data
