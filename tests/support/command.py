"""Runs the `sidecar` command as a user would."""

import json
import os
import subprocess
import sys
from contextlib import contextmanager

from msgspec.json import Encoder

COMMAND = [sys.executable, "-m", "sidecar"]


def sidecar(*args, env=None, **options):
    command, env = [*COMMAND, *map(str, args)], os.environ | (env or {})
    return subprocess.run(command, capture_output=True, encoding="utf-8", env=env, timeout=150, **options)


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
