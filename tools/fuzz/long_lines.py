"""Times hostile lines of 16 and 64 KiB in each log format: python -m tools.fuzz.long_lines

Linear time makes the longer line about 4 times as slow, and quadratic time 16 times.
"""

import re
import time
from pathlib import Path

from sidecar.parsers import Reader
from sidecar.sources.lines import MAX_LINE_BYTES

ODD = Path(__file__).parents[2] / "tests" / "parsers" / "odd"
FILLS = [
    b" ",
    b"1",
    b"a",
    b";",
    b"\\",
    b'"',
    b"^",
    b"<",
    b"[",
    b'("',
    b"<1><",
    b'" killed "',
    b"0:00 ",
    b"\xff",
]
NATIVE = b'{"type":"match-start","t":0}\n{"type":"jump","t":1,"slot":1,"x":[]}'


def seconds(state, line):
    reader = Reader(state)
    began = time.thread_time()
    reader.feed([line])
    return time.thread_time() - began


def main():
    seen, worst, count = set(), {}, 0
    for data in [NATIVE, *(case.read_bytes() for case in sorted(ODD.glob("*.log")))]:
        reader = Reader()
        for line in data.splitlines():
            state, parser = reader.state(), reader.parser or "undecided"
            outline = parser, *map(type, reader.feed([line])), *re.findall(rb"[A-Za-z]+", line)[:1]
            if outline in seen:
                continue
            seen.add(outline)
            for cut in {len(line) * sixth // 6 for sixth in range(7)}:
                for fill in FILLS:
                    short, long = (
                        line[:cut] + fill * (size // len(fill)) + line[cut:]
                        for size in (MAX_LINE_BYTES // 4, MAX_LINE_BYTES)
                    )
                    count += 1
                    if (took := seconds(state, long)) > worst.get(parser, (0,))[0]:
                        worst[parser] = took, took / seconds(state, short), line[:cut][-40:], fill
    print(f"{count:,} lines")
    for parser, (took, ratio, start, fill) in worst.items():
        print(f"{parser}: at worst {took * 1000:.1f} ms, {ratio:.1f} times the short line: {start} + {fill}")


if __name__ == "__main__":
    main()
