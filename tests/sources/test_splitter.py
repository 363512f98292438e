from itertools import pairwise

import pytest
from hypothesis import given
from hypothesis import strategies as st

from sidecar.sources.lines import MAX_LINE_BYTES, LineSplitter

BOM = b"\xef\xbb\xbf"


def split(*pieces):
    splitter = LineSplitter()
    results = [*map(splitter.feed, pieces), splitter.finish()]
    return [line for lines, _ in results for line in lines], sum(skipped for _, skipped in results)


@pytest.mark.parametrize(
    ("data", "lines"),
    [
        (b"", []),
        (b"a\n\nb", [b"a", b"", b"b"]),
        (b"a\r\nb\r\r\n", [b"a", b"b"]),
        (b"a\rb\x0b\x0c\x1c\x85\xe2\x80\xa8c\n", [b"a\rb\x0b\x0c\x1c\x85\xe2\x80\xa8c"]),
        (b"\0\0a\0b\r\0\n\0", [b"ab"]),
        (BOM + b"a\n" + BOM + b"b" + BOM + b"\n", [b"a", b"b" + BOM]),
        (b"\0" * (3 * MAX_LINE_BYTES) + b"after a hole\n", [b"after a hole"]),
        (b" a \t\nb \r\n", [b" a", b"b"]),
        (b"a\rb\r", [b"a", b"b"]),
    ],
    ids=["empty", "unfinished", "crlf", "controls", "nul", "bom", "hole", "trailing-space", "cr"],
)
def test_lines(data, lines):
    assert split(data) == (lines, 0)


@pytest.mark.parametrize("before", [0, 1, MAX_LINE_BYTES // 2 - 1, MAX_LINE_BYTES // 2])
def test_the_limit_is_exact(before):
    first, longest = b"a" * before, b"x" * MAX_LINE_BYTES
    assert split(b"\n".join([first, longest, longest + b"x", b"z"])) == ([first, longest, b"z"], 1)


PARTS = [b"a", b"\n", b"\r", b"\0", BOM, b"\xff", b"x" * (MAX_LINE_BYTES - 2), b"y" * 20_000]


@given(st.lists(st.sampled_from(range(len(PARTS))), max_size=25), st.lists(st.floats(0, 1), max_size=12))
def test_the_pieces_make_no_difference(parts, cuts):
    data = b"first\n" + b"".join(PARTS[part] for part in parts)
    whole = data.replace(b"\0", b"").split(b"\n")
    if not whole[-1]:
        whole.pop()
    expected = [line.rstrip(b"\r").removeprefix(BOM) for line in whole if len(line) <= MAX_LINE_BYTES]
    edges = [0, *sorted(int(cut * len(data)) for cut in cuts), len(data)]
    assert split(*(data[a:b] for a, b in pairwise(edges))) == (expected, len(whole) - len(expected))


def test_lines_that_end_in_cr_alone_are_read_in_any_pieces_and_from_any_cursor():
    lines = [b"line %d" % number for number in range(12)]
    data = b"\r".join(lines) + b"\r"
    for cut in range(len(data)):
        assert split(data[:cut], data[cut:]) == (lines, 0)
        first = LineSplitter()
        before, _ = first.feed(data[:cut])
        after, _ = LineSplitter(data[: first.settled]).feed(data[first.settled :])
        assert before + after == lines


def test_a_player_cannot_make_cr_end_lines():
    chat = b"say: " + b"forged\r" * 20 + b"!"
    assert split(b"first\n" + chat + b"\n") == ([b"first", chat], 0)
