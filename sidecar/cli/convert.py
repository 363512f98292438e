"""`sidecar convert`."""

import sys
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import TYPE_CHECKING

import click

from sidecar.cli.options import logs_argument

if TYPE_CHECKING:
    from sidecar.events import Event


@click.command()
@logs_argument
def convert(logs: tuple[Path, ...]) -> None:
    """Print logs as native events, one JSON object to a line.

    The output has names and accounts, but no addresses and no text of chat.
    """
    from msgspec.json import Encoder

    from sidecar.replay import expand_logs, read_events

    encode = Encoder().encode_lines
    for events in _as_one_log(read_events(expand_logs(logs))):
        sys.stdout.buffer.write(encode(events))
    sys.stdout.buffer.flush()  # here, where click still turns a closed pipe into a quiet exit


def _as_one_log(batches: "Iterable[list[Event] | None]") -> "Iterator[list[Event]]":
    """Between unrelated logs, ends the match and frees the slots, so that nobody carries over."""
    from sidecar.events import Join, MatchEnd, Quit

    slots: set[int] = set()
    ended = False
    for events in batches:
        if events is None:
            ended = True
        elif events:
            if ended:
                yield [MatchEnd(None), *(Quit(None, slot) for slot in sorted(slots))]
                slots, ended = set(), False
            for event in events:
                if isinstance(event, Join):
                    slots.add(event.slot)
                elif isinstance(event, Quit):
                    slots.discard(event.slot)
            yield events
