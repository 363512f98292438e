import subprocess

import pytest
from click.testing import CliRunner

from sidecar.cli.replay import convert
from sidecar.pipeline import Pipeline
from sidecar.replay import drive
from sidecar.settings import AnalysisSettings
from sidecar.sources import read_finished
from sidecar.state import StateCache
from tests.parsers.scoreboard import ODD
from tests.support import needs
from tests.support.command import COMMAND, sidecar
from tests.support.needs import BOT_GAMES


def messages(*logs):
    pipeline = Pipeline(AnalysisSettings(include_bots=True, period_s=300), StateCache())
    return [(p.topic, p.payload) for step in drive(logs, pipeline) for p in step.publications]


def converted(folder, *logs):
    result = CliRunner().invoke(convert, list(map(str, logs)), catch_exceptions=False)
    (folder / "native.jsonl").write_bytes(result.stdout_bytes)
    return folder / "native.jsonl"


@pytest.mark.parametrize("log", [BOT_GAMES, *sorted(ODD.glob("*.log"))], ids=lambda log: log.name)
def test_replaying_the_output_gives_the_same_messages(log, tmp_path):
    assert messages(converted(tmp_path, log)) == messages(log)


@pytest.mark.corpus
def test_the_start_of_each_real_log_replays_the_same(tmp_path):
    logs = [log for log in needs.corpus().rglob("*.xz") if log.stem.endswith((".log", ".jsonl"))]
    said = 0
    for log in logs:
        start = tmp_path / "start.log"
        start.write_bytes(b"\n".join(next(read_finished(log)).lines))
        expected = messages(start)
        assert messages(converted(tmp_path, start)) == expected, log.name
        said += len(expected)
    assert said


def test_nobody_carries_over_into_an_unrelated_log(tmp_path):
    first, second = tmp_path / "a.jsonl", tmp_path / "b.jsonl"
    kill = '{"type":"kill","t":%d,"attacker":1,"victim":2}\n'
    first.write_text('{"type":"join","t":900,"slot":1,"name":"Ada"}\n' + kill % 901)
    second.write_text('{"type":"join","t":1,"slot":2,"name":"Bo"}\n' + kill % 2)
    lines = converted(tmp_path, first, second).read_text().splitlines()
    assert lines.index('{"type":"quit","t":null,"slot":1}') < next(
        n for n, x in enumerate(lines) if "Bo" in x
    )


def test_a_closed_pipe_is_quiet():
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    with subprocess.Popen([*COMMAND, "convert", BOT_GAMES], **pipes) as process:
        assert b"match-start" in process.stdout.readline()
        process.stdout.close()
        assert process.stderr.read() == b""


def test_a_missing_log_gets_one_line(tmp_path):
    done = sidecar("convert", tmp_path / "absent.log")
    assert (done.returncode, done.stdout, done.stderr.count("\n")) == (2, "", 1)
