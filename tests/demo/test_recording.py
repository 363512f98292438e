import asyncio
import json
import lzma
import re

from sidecar.demo import recording
from sidecar.demo.recording import Burst, bursts_of, play
from tools.arena.record_demo import MATCHES

LOG = lzma.decompress(recording.TAPPED.read_bytes())


def test_bursts_hold_every_byte_in_order():
    assert b"".join(burst.lines for burst in recording.load()) == LOG


def test_time_runs_on_when_the_next_map_resets_the_clock():
    lines = [b'{"t":0.5}\n', b'{"t":65}\n', b'{"t":65.9}\n', b"no stamp\n", b'{"t":0}\n', b'{"t":2.1}\n']
    assert bursts_of(b"".join(lines)) == [
        Burst(0, lines[0]),
        Burst(65, b"".join(lines[1:5])),
        Burst(67, lines[5]),
    ]


async def test_a_burst_is_not_written_before_it_is_due(tmp_path, monkeypatch):
    log, pauses = tmp_path / "games.log", []

    async def note_pause(seconds):
        pauses.append((round(seconds, -3), log.read_bytes()))

    monkeypatch.setattr(asyncio, "sleep", note_pause)
    await play([Burst(0, b"a\n"), Burst(10**6, b"b\n"), Burst(10**7, b"c\n")], log, 100)
    assert pauses == [(0, b""), (10**4, b"a\n"), (10**5, b"a\nb\n")]


def test_the_recording_is_small():
    assert recording.TAPPED.stat().st_size < 3_000_000


def test_the_recording_says_nothing_of_the_machine_that_made_it():
    assert not re.search(rb"\d+\.\d+\.\d+\.\d+|/(tmp|home|root|usr|var)/", LOG)


def test_the_recording_is_of_the_matches_that_the_viewer_is_told_of():
    played = []
    for record in map(json.loads, re.findall(rb'.*"(?:match-start|join)".*', LOG)):
        if record["type"] == "match-start":
            played.append((record["map"], bool(record.get("teams")), []))
        else:
            played[-1][2].append(record["name"])

    assert played == [(spec.map, spec.mode == "tdm", list(spec.by_name)) for spec in MATCHES]
    assert [teams for _, teams, _ in played] == ["teams" in caption for caption in recording.CAPTIONS]
    *earlier, last = (set(names) for *_, names in played)
    assert earlier == [set(recording.LEVELS)] * len(earlier)
    assert last ^ earlier[0] == {recording.OLD_NAME, recording.NEW_NAME, recording.NEWCOMER}
