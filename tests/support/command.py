"""Runs the `sidecar` command as a user would."""

import json
import os
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

from msgspec.json import Encoder

from tests.support.forks import fork

COMMAND = [sys.executable, "-m", "sidecar"]
_PATIENCE_S = 150


def sidecar(*args, env=None, cwd=None, **options):
    """Forked, which saves a second of imports. Any option of `subprocess.run` gets a new interpreter."""
    command = [*COMMAND, *map(str, args)]
    if options:
        options |= {"env": os.environ | (env or {}), "cwd": cwd, "timeout": _PATIENCE_S}
        return subprocess.run(command, capture_output=True, encoding="utf-8", **options)
    with TemporaryDirectory() as folder:
        outputs = Path(folder, "stdout"), Path(folder, "stderr")
        process = fork(args, *outputs, env=env, cwd=cwd)
        try:
            process.join(_PATIENCE_S)
            if process.exitcode is None:
                raise subprocess.TimeoutExpired(command, _PATIENCE_S)
        finally:
            process.kill()
            process.join()
        return subprocess.CompletedProcess(
            command, process.exitcode, *(o.read_text("utf-8") for o in outputs)
        )


def replayed(*args, **options):
    """Each message as (topic, payload)."""
    done = sidecar("replay", *args, "--json", **options)
    assert done.returncode == 0, done.stderr
    lines = [json.loads(line) for line in done.stdout.split("\n") if line]
    return [(line["topic"], line["payload"]) for line in lines]


@contextmanager
def running(*args, output, env=None, **options):
    """The command in the background, with all that it prints in the file `output`."""
    with output.open("ab") as file:
        command, env = [*COMMAND, *map(str, args)], os.environ | (env or {})
        process = subprocess.Popen(command, stdout=file, stderr=file, env=env, **options)
    try:
        yield process
    finally:
        process.terminate()
        try:
            process.wait(20)
        finally:
            process.kill()


def native(events):
    return Encoder().encode_lines(events)
