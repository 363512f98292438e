"""`sidecar doctor`."""

import re
import shlex
import sys
from pathlib import Path

import click

from sidecar.cli import options


@click.command()
@click.argument("log", type=options.PATH)
@options.broker_option
@options.embedded_port_option
@options.state_option
@options.config_option
def doctor(
    log: Path, broker: str | None, embedded_port: int | None, state: str | None, config: Path | None
) -> None:
    """Check a log, the broker and the state, and say what would give more.

    Nothing is changed. Exits with 1 if the broker, the state or the log's times need mending.
    """
    from sidecar.console.text import printable
    from sidecar.doctor import check_broker, check_state, describe, survey_log
    from sidecar.mqtt import Address
    from sidecar.replay import expand_logs
    from sidecar.settings import DatabaseUrl, state_of

    settings = options.settings_from(config, broker=broker, embedded_port=embedded_port, state=state)
    survey = survey_log(expand_logs([log]), settings.analysis)
    checks = {"Broker": check_broker(settings), "State": check_state(state_of(settings))}
    rows = list(describe(survey, settings.analysis))
    rows += [(name, check.text if check.ok else f"PROBLEM: {check.text}") for name, check in checks.items()]
    for heading, text in rows:
        click.echo(f"{heading:<11}{printable(text)}")

    if broker:
        address = Address.parse(broker)
        broker = str(address).replace("@", ":PASSWORD@") if address.password else str(address)
    if state and isinstance(settings.state, DatabaseUrl):
        state = re.sub(r"(://[^:/@]*:)[^/]*(?=@)", r"\1PASSWORD", state)
        state = re.sub(r"([?&])([^=&]*)=[^&]*", _without_password, state)
    flags = {"--broker": broker, "--embedded-port": embedded_port, "--state": state, "--config": config}
    given = [str(word) for flag in flags.items() if flag[1] is not None for word in flag]
    if survey.faults or not all(check.ok for check in checks.values()):
        lead, words = "Mend that, then", ["doctor", str(log), *given]
    elif log.suffix in (".gz", ".xz", ".bz2"):
        lead, words = "Next", ["replay", str(log), *(["--config", str(config)] if config else [])]
    else:
        lead, words = "Next", ["run", str(log), *given]
    click.echo(f"\n{lead}: sidecar {printable(_as_typed(words))}")
    if words[0] == "doctor":
        sys.exit(1)


def _as_typed(words: list[str]) -> str:
    from subprocess import list2cmdline

    return list2cmdline(words) if sys.platform == "win32" else shlex.join(words)


def _without_password(parameter: re.Match[str]) -> str:
    from urllib.parse import unquote

    is_secret = re.search("password|secret|_key$", unquote(parameter[2]), re.IGNORECASE)
    return f"{parameter[1]}{parameter[2]}=PASSWORD" if is_secret else parameter[0]
