"""Short cuts and caches are for speed alone: without them, the events are the same."""

import lzma

import pytest

from sidecar.parsers import Reader
from sidecar.parsers.reader import parser_named
from sidecar.sources.lines import LineSplitter
from tests.parsers.scoreboard import SAMPLES
from tests.support import needs


def assert_same_without_short_cuts(data):
    lines, _ = LineSplitter().feed(data + b"\n")
    reader = Reader()
    reader.feed(lines)
    kind = parser_named(reader.parser)

    quick, quick_unknown, unread = [], [], iter(lines)
    parser = kind(quick)
    while (line := parser.read_on(unread)) is not None:
        quick_unknown.append(line)

    plain, plain_unknown, state = [], [], None
    for line in lines:
        afresh = kind(plain, state)
        if not afresh.read(line):
            plain_unknown.append(line)
        state = afresh.state()

    assert quick
    assert (quick, quick_unknown, parser.state()) == (plain, plain_unknown, state)


@pytest.mark.parametrize("log", SAMPLES, ids=lambda log: log.stem)
def test_sample_logs(log):
    assert_same_without_short_cuts(log.read_bytes())


@pytest.mark.corpus
@pytest.mark.parametrize("logs", ["communities/*/*.xz", "source/*.xz"])
def test_the_start_of_each_real_log(logs):
    found = sorted(needs.corpus().glob(logs))
    assert found
    for log in found:
        with lzma.open(log) as file:
            assert_same_without_short_cuts(file.read(200_000))
