"""What `players`, `alerts` and `audit` share: their flags, and the way to the store."""

import getpass
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

import click

from sidecar.cli.options import config_option, existing_state, settings_from, state_option

if TYPE_CHECKING:
    from sidecar.state import StateCache
    from sidecar.store.admin import AdminRepository

CommandT = TypeVar("CommandT", bound=Callable[..., None])

note_option = click.option("--note", default="", metavar="TEXT", help="Why, for the audit trail.")
limit_option = click.option(
    "--limit", type=int, default=50, metavar="N", show_default=True, help="How many to list."
)
offset_option = click.option("--offset", type=int, default=0, metavar="N", help="How many to skip first.")
player_option = click.option("--player", metavar="PLAYER", help="Only those about this player.")


def desk_options(command: CommandT) -> CommandT:
    as_json = click.option("--json", "as_json", is_flag=True, help="Print what the MQTT request answers.")
    return as_json(state_option(config_option(command)))


@contextmanager
def opened(
    state: str | None, config: Path | None, *, writing: bool = False
) -> Iterator[tuple["AdminRepository", "StateCache"]]:
    from sidecar.pipeline import AGGREGATES
    from sidecar.store import Store

    with Store(existing_state(settings_from(config, state=state)), AGGREGATES) as store:
        state_cache = store.load()
        with store.admin(writing=writing) as admin:
            yield admin, state_cache


def run(
    verb: str,
    *,
    state: str | None,
    config: Path | None,
    as_json: bool,
    fields: dict[str, Any] | None = None,
    **given: Any,
) -> None:
    """Does what the request of the same name does. `fields` are arguments whose names a flag has taken."""
    from sidecar.api.arguments import checked
    from sidecar.api.verbs import DECISIONS, QUESTIONS
    from sidecar.cli.reports import admin as desk_report

    shape, work = (QUESTIONS | DECISIONS)[verb]
    deciding = verb in DECISIONS
    asked = checked(shape, given | (fields or {}) | ({"by": author()} if deciding else {}))
    with opened(state, config, writing=deciding) as (admin, state_cache):
        answer = work(admin, state_cache, asked)
    if as_json:
        desk_report.print_json(answer)
    else:
        desk_report.print_answer("decision" if deciding else verb, answer, state_cache)


def author() -> str:
    try:
        return getpass.getuser()[:64]
    except (KeyError, OSError):  # a container's user may have no name
        return ""
