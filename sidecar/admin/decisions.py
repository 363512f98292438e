"""The decisions. Each returns what it added to the audit trail: nothing, if all was so already."""

from collections.abc import Callable, Mapping
from itertools import combinations

from sidecar.admin.arguments import Decision, Noting, OnCase, OnGroup, OnPlayers, Watching
from sidecar.admin.naming import account_meant, case_meant, is_known
from sidecar.admin.ratings import restate_ratings
from sidecar.errors import SidecarError
from sidecar.ids import digest
from sidecar.knowledge import Knowledge, Watch
from sidecar.messages import SAME_PERSON_KINDS, Alert, AuditEntry, CaseState, seal
from sidecar.pipeline.allowed import PAIR_KINDS
from sidecar.store.desk import Desk
from sidecar.store.merges import accounts_of


def watch(desk: Desk, knowledge: Knowledge, asked: Watching) -> list[AuditEntry]:
    wanted = {account_meant(knowledge, given): Watch(asked.reason, asked.note) for given in asked.ids}
    return watch_each(desk, wanted, asked.by)


def watch_each(desk: Desk, wanted: Mapping[str, Watch], by: str) -> list[AuditEntry]:
    """A watch without a note keeps the note that it had."""
    current, done = desk.watches(), []
    for player, (reason, note) in wanted.items():
        before = current.get(player)
        after = Watch(reason, note or (before.note if before else ""))
        if after != before:
            desk.set_watch(player, after)
            done.append(desk.record("ban" if reason == "banned" else "watch", [player], None, note, by))
    return done


def unwatch(desk: Desk, knowledge: Knowledge, asked: OnPlayers) -> list[AuditEntry]:
    accounts = accounts_of(desk.merged(), [account_meant(knowledge, given) for given in asked.ids])
    done = []
    for player in sorted(accounts.intersection(desk.watches())):
        desk.set_watch(player, None)
        done.append(desk.record("unwatch", [player], None, asked.note, asked.by))
    return done


def note(desk: Desk, knowledge: Knowledge, asked: Noting) -> list[AuditEntry]:
    if not asked.note:
        raise SidecarError("the note is empty")
    if asked.case and not asked.player:
        alert = case_meant(desk, asked.case)
        return [desk.record("note", alert.mentions(), alert.case, asked.note, asked.by)]
    if asked.case or not asked.player:
        raise SidecarError("give either a `player` or a `case`")
    player = account_meant(knowledge, asked.player)
    if not is_known(knowledge, player):
        raise SidecarError(f"{asked.player!r} has not played here, and is not watched")
    return [desk.record("note", [player], None, asked.note, asked.by)]


def confirm(desk: Desk, _: Knowledge, asked: OnCase) -> list[AuditEntry]:
    return _decide(desk, asked, "confirm", "confirmed")


def dismiss(desk: Desk, _: Knowledge, asked: OnCase) -> list[AuditEntry]:
    return _decide(desk, asked, "dismiss", "dismissed")


def undo(desk: Desk, _: Knowledge, asked: OnCase) -> list[AuditEntry]:
    return _decide(desk, asked, "undo", "open")


def allow(desk: Desk, knowledge: Knowledge, asked: OnGroup) -> list[AuditEntry]:
    accounts, case = _group(desk, knowledge, asked)
    done = []
    if new := set(combinations(accounts, 2)) - desk.allowances():
        desk.allow(new)
        done.append(desk.record("allow", accounts, case, asked.note, asked.by))
    if case:
        done += dismiss(desk, knowledge, OnCase(case=case, note="" if done else asked.note, by=asked.by))
    return done


def disallow(desk: Desk, knowledge: Knowledge, asked: OnGroup) -> list[AuditEntry]:
    named, case = _group(desk, knowledge, asked)
    accounts = accounts_of(desk.merged(), named)
    if ended := [pair for pair in desk.allowances() if accounts.issuperset(pair)]:
        desk.disallow(ended)
        return [desk.record("disallow", named, case, asked.note, asked.by)]
    return []


def once(
    desk: Desk, transaction: str, asked: Decision, act: Callable[[], list[AuditEntry]]
) -> list[AuditEntry]:
    """Acts unless this transaction has. It is remembered in the same commit, so a crash cannot part them."""
    key, request = digest("transaction", transaction), digest(asked.model_dump_json())
    if earlier := desk.recall(key):
        if earlier[0] != request:
            raise SidecarError("this transaction was already used for a different request")
        return earlier[1]
    done = act()
    desk.remember(key, request, done)
    return done


def _group(desk: Desk, knowledge: Knowledge, asked: OnGroup) -> tuple[list[str], str | None]:
    """The accounts in order, and the whole id of any case."""
    if bool(asked.ids) == bool(asked.case):
        raise SidecarError("give either the `ids` of two or more players, or a `case`")
    accounts, case = {account_meant(knowledge, given) for given in asked.ids}, None
    if asked.case:
        alert = case_meant(desk, asked.case)
        if alert.kind not in PAIR_KINDS:
            raise SidecarError(
                f"case {alert.case} is of the kind {alert.kind}, and only pact and feeding can be allowed: "
                "dismiss it instead"
            )
        accounts, case = set(alert.mentions()), alert.case
    if len(set(map(knowledge.person, accounts))) < 2:
        raise SidecarError("that is one player, and it takes two or more to go easy on each other")
    return sorted(accounts), case


def _decide(desk: Desk, asked: OnCase, action: str, state: CaseState) -> list[AuditEntry]:
    alert = case_meant(desk, asked.case)
    if alert.state == state:
        return [desk.record("note", alert.mentions(), alert.case, asked.note, asked.by)] if asked.note else []
    if (alert.state, state) == ("retracted", "open"):
        raise SidecarError(f"case {alert.case} was retracted by the daemon: there is no decision to undo")
    revised = alert.model_copy(update={"state": state, "revision": alert.revision + 1, "final": True})
    publication = seal(revised, alert.server, durable=True)
    desk.revise(revised)
    desk.send(alert.server, [publication])
    if alert.kind in SAME_PERSON_KINDS and "confirmed" in (alert.state, state):
        _relink(desk, revised)
    return [desk.record(action, alert.mentions(), alert.case, asked.note, asked.by)]


def _relink(desk: Desk, alert: Alert) -> None:
    before = desk.merged()
    new, known = alert.mentions()
    if alert.state == "confirmed":
        desk.link(alert.case, new, known)
    else:
        desk.unlink(alert.case)
    if desk.merged() != before:
        accounts = accounts_of(before, [new, known])
        desk.refold(accounts)
        restate_ratings(desk, accounts)
