import asyncio
import lzma
import re

from sidecar.demo import recording
from sidecar.demo.recording import Burst, bursts_of, play

LOG = lzma.decompress(recording.RECORDING.read_bytes())


def test_bursts_hold_every_byte_in_order():
    assert b"".join(burst.lines for burst in recording.load()) == LOG


def test_time_runs_on_when_the_next_map_resets_the_clock():
    log = b"  0:00 a\n  1:05 b\n  1:05 c\nno stamp\n  0:00 d\n  0:02 e\n"
    assert bursts_of(log) == [
        Burst(0, b"  0:00 a\n"),
        Burst(65, b"  1:05 b\n  1:05 c\nno stamp\n  0:00 d\n"),
        Burst(67, b"  0:02 e\n"),
    ]


async def test_a_burst_is_not_written_before_it_is_due(tmp_path):
    log = tmp_path / "games.log"
    writing = asyncio.create_task(play([Burst(0, b"a\n"), Burst(1, b"b\n"), Burst(10**6, b"c\n")], log, 100))
    await asyncio.sleep(0.2)
    writing.cancel()
    assert log.read_bytes() == b"a\nb\n"


def test_the_new_name_replaces_the_old_in_the_last_match_only():
    matches = LOG.decode().split("InitGame:")[1:]
    *earlier, last = [dict(re.findall(r" n\\(.+?)\\t\\\d\\model\\([^\\]+)", match)) for match in matches]
    assert earlier
    assert recording.OLD_NAME not in last
    for models in earlier:
        assert recording.NEW_NAME not in models
        assert models[recording.OLD_NAME] == last[recording.NEW_NAME]


def test_the_recording_says_nothing_of_the_machine_that_made_it():
    assert set(re.findall(rb"\\sv_hostname\\([^\\]*)", LOG)) == {b"arena"}
    assert not re.search(rb"\d+\.\d+\.\d+\.\d+|/(tmp|home|root|usr|var)/", LOG)


def test_what_the_demo_tells_the_viewer_is_true_of_the_recording():
    modes = re.findall(rb"\\g_gametype\\(\d+)", LOG)
    assert [mode == b"3" for mode in modes] == ["teams" in caption for caption in recording.CAPTIONS]
    levels = set(re.findall(r" n\\(.+?)\\t\\.*\\skill\\ *(\d)", LOG.decode()))
    told = recording.LEVELS | {recording.NEW_NAME: recording.LEVELS[recording.OLD_NAME]}
    assert levels == {(name, str(level)) for name, level in told.items()}
