"""`sidecar replay`."""

import sys
import time
from collections.abc import Iterable
from contextlib import ExitStack
from pathlib import Path
from typing import TYPE_CHECKING

import click

from sidecar.cli.options import config_option, logs_argument, server_option, settings_from, state_option

if TYPE_CHECKING:
    from sidecar.pipeline import Step


@click.command()
@logs_argument
@click.option("--json", "as_json", is_flag=True, help="Print every message as a line of JSON, not a report.")
@click.option("--no-enroll", is_flag=True, help="Never offer players first seen in this run as candidates.")
@state_option
@server_option
@config_option
def replay(
    logs: tuple[Path, ...],
    as_json: bool,
    no_enroll: bool,
    state: Path | None,
    server: str | None,
    config: Path | None,
) -> None:
    """Analyse finished logs (plain, .gz or .xz), in the order given. A folder, a glob or - will do too.

    Nothing is published, and without --state nothing is kept.
    """
    from sidecar.cli.progress import ReadingProgress
    from sidecar.knowledge import Knowledge
    from sidecar.pipeline import LEDGERS, Pipeline
    from sidecar.replay import drive, expand_logs

    settings = settings_from(config, server=server)
    logs = tuple(expand_logs(logs))
    with ExitStack() as stack:
        store = None
        if state:  # the flag alone: a daemon's settings file must not make a trial replay write to its state
            from sidecar.store import Store

            store = stack.enter_context(Store(state, LEDGERS))
        knowledge = store.load() if store else Knowledge()
        pipeline = Pipeline(
            settings.analysis,
            knowledge,
            server=settings.server,
            enroll=not no_enroll,
            periodic=as_json,
            wall_clock=time.time,
        )
        progress = stack.enter_context(ReadingProgress(logs, bar=not (as_json and sys.stdout.isatty())))
        steps = drive(logs, pipeline, store, progress.update, refit=True)
        if as_json:
            _print_messages(steps)
            return
        from sidecar.replay.findings import Findings

        findings = Findings.of(steps)
    from sidecar.cli.report import print_report

    print_report(findings, list(progress.readings.values()), kept_in=state)


def _print_messages(steps: "Iterable[Step]") -> None:
    write = sys.stdout.buffer.write
    for step in steps:
        # A topic needs no escaping: server names and ids are plain. A deleted topic's payload is null.
        lines = (f'{{"topic":"{p.topic}","payload":{p.payload or "null"}}}\n' for p in step.publications)
        write("".join(lines).encode())
    sys.stdout.buffer.flush()
