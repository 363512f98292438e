"""Takes erased players out of what is kept about other people: alerts, and the admins' notes."""

import re
from collections.abc import Callable, Collection, Set
from dataclasses import replace
from typing import Any

from msgspec.msgpack import decode
from sqlalchemy import Connection, select, update

from sidecar.ids import digest, player_id
from sidecar.messages import ERASED_NAME, Alert, Publication, to_publication, topic_of
from sidecar.store.aggregates import pack
from sidecar.store.schema import audit, cases, cut_cases, outbox, watches

SHORTEST_NAME = 3
"""In a note, a shorter nickname is more likely an ordinary word."""
_ID_LIKE = re.compile(r"\[U:1:[0-9]+\]|\w[\w:-]*\w", re.IGNORECASE)


def bystanders(alert: Alert) -> dict[str, dict[str, Any]]:
    """Those whom an alert names without being about them, such as the runner-up, by field of the evidence."""
    return {
        field: value
        for field, value in alert.evidence.items()
        if isinstance(value, dict) and {"id", "name"} <= value.keys()
    }


def redacted(alert: Alert, is_erased: Callable[[str], bool]) -> Alert:
    """The same alert, if it names no erased bystander."""
    gone = {field: each["name"] for field, each in bystanders(alert).items() if is_erased(each["id"])}
    if not gone:
        return alert
    names = set(gone.values()) - {""}
    # Their name may be part of another's, which has to stay whole.
    everyone = _any_of([*names, *(player.name for player in alert.players)])
    reason = everyone.sub(lambda found: ERASED_NAME if found[0] in names else found[0], alert.reason)
    return alert.model_copy(update={"reason": reason, "evidence": alert.evidence | dict.fromkeys(gone)})


def redacted_publication(publication: Publication, is_erased: Callable[[str], bool]) -> Publication:
    alert = publication.message
    if not isinstance(alert, Alert) or (clean := redacted(alert, is_erased)) is alert:
        return publication
    return replace(publication, payload=to_publication(clean, alert.server).payload, message=clean)


def redact_alerts(connection: Connection, players: Set[str], stamp: int) -> None:
    """The case stays, with any verdict on it."""
    for case, data in connection.execute(select(cases.c.id, cases.c.alert)).all():
        alert = Alert.model_validate(decode(data))
        if (clean := redacted(alert, players.__contains__)) is not alert:
            change = update(cases).values(stamp=stamp, alert=pack(clean.model_dump(by_alias=True)))
            connection.execute(change.where(cases.c.id == case))
    earlier = select(cut_cases.c.case_id, cut_cases.c.alert).where(cut_cases.c.alert.is_not(None))
    for case, data in connection.execute(earlier).all():
        alert = Alert.model_validate(decode(data))
        if (clean := redacted(alert, players.__contains__)) is not alert:
            change = update(cut_cases).values(alert=pack(clean.model_dump(by_alias=True)))
            connection.execute(change.where(cut_cases.c.case_id == case))
    waiting = select(outbox.c.stamp, outbox.c.server, outbox.c.topic, outbox.c.payload).where(
        outbox.c.topic.like(topic_of("%", f"{Alert.channel}/%"))
    )
    for place, server, topic, payload in connection.execute(waiting).all():
        alert = Alert.model_validate_json(payload)
        if (clean := redacted(alert, players.__contains__)) is not alert:
            text = to_publication(clean, server).payload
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
