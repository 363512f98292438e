"""Takes erased players out of what is kept about other people: alerts, and the admins' notes."""

import re
from collections.abc import Collection, Set
from dataclasses import replace

from msgspec.msgpack import decode
from sqlalchemy import Connection, select, update

from sidecar.ids import digest, player_id
from sidecar.messages import ERASED_NAME, Alert, Publication, seal
from sidecar.store.packing import pack
from sidecar.store.schema import audit, cases, outbox, watches

SHORTEST_NAME = 3
"""In a note, a shorter nickname is more likely an ordinary word."""
_ID_LIKE = re.compile(r"\[U:1:[0-9]+\]|\w[\w:-]*\w", re.IGNORECASE)


def runner_up(alert: Alert) -> str:
    """The id of the one player whom an alert names without being about them; empty if there is none."""
    found = alert.evidence.get("runner_up")
    return str(found["id"]) if found else ""


def without_runner_up(alert: Alert) -> Alert:
    """A reason names the runner-up last. Their name may also be a word of it, or part of another name."""
    name, reason = alert.evidence["runner_up"]["name"], alert.reason
    everyone = _any_of([name, *(player.name for player in alert.players)])
    if places := [found.span() for found in everyone.finditer(reason) if found[0] == name]:
        reason = reason[: places[-1][0]] + ERASED_NAME + reason[places[-1][1] :]
    return alert.model_copy(update={"reason": reason, "evidence": alert.evidence | {"runner_up": None}})


def resealed(publication: Publication, alert: Alert) -> Publication:
    sealed = seal(without_runner_up(alert), alert.server)
    return replace(publication, payload=sealed.payload, message=sealed.message)


def redact_alerts(connection: Connection, players: Set[str], stamp: int) -> None:
    """The case stays, with any verdict on it."""
    for case, data in connection.execute(select(cases.c.id, cases.c.alert)).all():
        alert = Alert.model_validate(decode(data))
        if runner_up(alert) in players:
            redacted = pack(without_runner_up(alert).model_dump(by_alias=True))
            connection.execute(update(cases).where(cases.c.id == case).values(stamp=stamp, alert=redacted))
    waiting = select(outbox.c.stamp, outbox.c.server, outbox.c.topic, outbox.c.payload).where(
        outbox.c.topic.like(f"%/{Alert.channel}/%"), outbox.c.payload.contains('"runner_up":{')
    )
    for place, server, topic, payload in connection.execute(waiting).all():
        alert = Alert.model_validate_json(payload)
        if runner_up(alert) in players:
            text = seal(without_runner_up(alert), server).payload
            change = update(outbox).values(payload=text, digest=digest(server, topic, text))
            connection.execute(change.where(outbox.c.stamp == place))


def redact_notes(connection: Connection, players: Set[str], names: Collection[str]) -> None:
    """Wherever a note has one of their ids or GUIDs, or a nickname as a whole word."""
    worn = [name for name in names if len(name) >= SHORTEST_NAME]
    nicknames = _any_of(worn)
    for table in (audit, watches):
        for note in connection.scalars(select(table.c.note).where(table.c.note != "").distinct()).all():
            text = _ID_LIKE.sub(lambda word: ERASED_NAME if player_id(word[0]) in players else word[0], note)
            text = nicknames.sub(ERASED_NAME, text) if worn else text
            if text != note:
                connection.execute(update(table).where(table.c.note == note).values(note=text))


def _any_of(names: Collection[str]) -> re.Pattern[str]:
    longest_first = sorted(names, key=len, reverse=True)
    return re.compile(rf"(?<!\w)(?:{'|'.join(map(re.escape, longest_first))})(?!\w)", re.IGNORECASE)
