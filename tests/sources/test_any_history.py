"""Whatever the order of writes, rotations, reads and restarts, the reader gets exactly the lines written."""

import tempfile
from pathlib import Path

from hypothesis import given, settings
from hypothesis import strategies as st

from tests.support.rotating_log import HEADER, Reader, RotatingLog, compress, kills, text

PACKING = st.tuples(st.sampled_from([None, ".gz", ".xz"]), st.booleans())
COMMON = [
    st.tuples(st.just("write"), st.sampled_from([1, 7, 68, len(text(HEADER)), 1000, 5000, 70_000, 300_000])),
    st.tuples(st.just("write"), st.integers(1, 2000)),
    st.tuples(st.sampled_from(["step", "drain", "stop"])),
]


class History:
    def __init__(self, folder, **how):
        self.log = RotatingLog(folder / "games.log", **how)
        self.reader = Reader(self.log.path)
        self.step, self.drain, self.stop = self.reader.step, self.reader.drain, self.reader.stop
        self.lines = []
        self.unwritten = b""
        self.renamed = None
        self.start_map()
        self.write(len(text(HEADER[:1])))
        self.drain()  # a cursor exists only once something has been read

    def queue(self, lines):
        self.lines += lines
        self.unwritten += text(lines)

    def play(self, count=1):
        self.queue(kills(len(self.lines), len(self.lines) + count))

    def start_map(self):
        self.queue(HEADER)

    def write(self, size):
        self.play(max(0, size - len(self.unwritten)) // 40 + 1)
        self.log.write(self.unwritten[:size])
        self.unwritten = self.unwritten[size:]

    def flush(self):
        """Ends on a line that no other generation has."""
        self.play()
        self.log.write(self.unwritten)
        self.unwritten = b""

    def rename(self, create):
        self.reopen((None, True))
        self.flush()
        self.renamed = self.log.rename(create)

    def reopen(self, packing):
        if self.renamed:
            self.flush()
            self.log.close()
            self.pack(self.renamed, *packing)
            self.renamed = None
            self.start_map()

    def copytruncate(self, packing, into_line=0):
        self.reopen(packing)
        self.flush()
        if into_line:
            self.write(into_line)
        self.pack(self.log.copytruncate(), *packing)
        self.start_map()

    def pack(self, path, suffix, keep_time):
        if suffix:
            compress(path, suffix, keep_time)


def check(actions, **how):
    with tempfile.TemporaryDirectory() as folder:
        history = History(Path(folder), **how)
        try:
            for name, *arguments in actions:
                getattr(history, name)(*arguments)
            history.flush()
            history.drain()
        finally:
            history.stop()
            history.log.close()
        assert history.reader.lines == history.lines
        assert all(0 < batch.done <= batch.total for batch in history.reader.batches)


@settings(max_examples=200)
@given(
    st.lists(
        st.one_of(
            *COMMON,
            st.tuples(st.just("rename"), st.booleans()),
            st.tuples(st.sampled_from(["reopen", "copytruncate"]), PACKING),
        ),
        min_size=8,
        max_size=30,
    ),
    st.booleans(),
    st.booleans(),
)
def test_any_mix_of_rotations(actions, appends, dated):
    check(actions, appends=appends, dated=dated)


@settings(max_examples=150)
@given(
    st.lists(
        st.one_of(*COMMON, st.tuples(st.just("copytruncate"), PACKING, st.integers(0, 60))),
        min_size=8,
        max_size=30,
    ),
    st.booleans(),
    st.booleans(),
)
def test_copytruncate_at_any_byte(actions, appends, dated):
    check(actions, appends=appends, dated=dated)
