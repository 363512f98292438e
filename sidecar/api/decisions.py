"""The decisions. Each returns what it added to the audit trail: nothing, if all was so already."""

from collections.abc import Callable, Mapping
from itertools import combinations

from sidecar.api.arguments import Decision, Noting, OnCase, OnGroup, OnPlayers, Watching
from sidecar.api.merged_ratings import restate_ratings
from sidecar.api.naming import account_meant, case_meant, is_known
from sidecar.errors import SidecarError
from sidecar.ids import digest
from sidecar.messages import SAME_PERSON_KINDS, Alert, AuditEntry, CaseState, seal
from sidecar.pipeline.alerts import PAIR_KINDS
from sidecar.state import StateCache, Watch
from sidecar.store.admin import VERDICTS, AdminRepository
from sidecar.store.merges import accounts_of

_TRAIL_READ = 100


def watch(desk: AdminRepository, knowledge: StateCache, asked: Watching) -> list[AuditEntry]:
    if bool(asked.ids) == bool(asked.case):
        raise SidecarError("give either the `ids` of one or more players, or a `case`")
    wanted = Watch(asked.reason, asked.note)
    if not asked.case:
        return watch_each(desk, {account_meant(knowledge, given): wanted for given in asked.ids}, asked.by)
    alert, merged = case_meant(desk, asked.case), desk.merged()
    # Watching a whole case lifts nobody's ban, and replaces nobody's note.
    covered = [each for each, now in desk.watches().items() if now.reason in ("banned", asked.reason)]
    people = {merged.get(each, each) for each in alert.mentions()} - accounts_of(merged, covered)
    left = dict.fromkeys(sorted(people), wanted)
    return watch_each(desk, left, asked.by, alert.case) or _only_note(desk, alert, asked)


def watch_each(
    desk: AdminRepository, wanted: Mapping[str, Watch], by: str, case: str | None = None
) -> list[AuditEntry]:
    """A watch without a note keeps the note that it had."""
    current, done = desk.watches(), []
    for player, (reason, note) in wanted.items():
        before = current.get(player)
        after = Watch(reason, note or (before.note if before else ""))
        if after != before:
            desk.set_watch(player, after)
            done.append(desk.record("ban" if reason == "banned" else "watch", [player], case, note, by))
    return done


def unwatch(desk: AdminRepository, knowledge: StateCache, asked: OnPlayers) -> list[AuditEntry]:
    accounts = accounts_of(desk.merged(), [account_meant(knowledge, given) for given in asked.ids])
    done = []
    for player in sorted(accounts.intersection(desk.watches())):
        desk.set_watch(player, None)
        done.append(desk.record("unwatch", [player], None, asked.note, asked.by))
    return done


def note(desk: AdminRepository, knowledge: StateCache, asked: Noting) -> list[AuditEntry]:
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


def confirm(desk: AdminRepository, _: StateCache, asked: OnCase) -> list[AuditEntry]:
    """An allowance would hide whatever they do next, so confirming a pact or feeding ends it."""
    alert = case_meant(desk, asked.case)
    if alert.state == "dismissed" and asked.revision is None:
        raise SidecarError(
            f"case {alert.case} was {_last_verdict(desk, alert)}: look again, and undo that first"
        )
    done = _decide(desk, asked, "confirm", "confirmed")
    if alert.kind in PAIR_KINDS and alert.state != "confirmed":
        done += _end_allowances(desk, sorted(alert.mentions()), alert.case, Decision(by=asked.by))
    return done


def dismiss(desk: AdminRepository, _: StateCache, asked: OnCase) -> list[AuditEntry]:
    return _decide(desk, asked, "dismiss", "dismissed")


def undo(desk: AdminRepository, _: StateCache, asked: OnCase) -> list[AuditEntry]:
    return _decide(desk, asked, "undo", "open")


def allow(desk: AdminRepository, knowledge: StateCache, asked: OnGroup) -> list[AuditEntry]:
    accounts, alert = _group(desk, knowledge, asked)
    done = []
    if new := set(combinations(accounts, 2)) - desk.allowances():
        if alert:
            _expect_unchanged(desk, alert, asked.revision)
        desk.allow(new)
        done.append(desk.record("allow", accounts, alert.case if alert else None, asked.note, asked.by))
    if alert and done and alert.state == "dismissed":  # so that whoever read it before this looks again
        _revise(desk, alert, "dismissed")
    elif alert:
        rest = OnCase(case=alert.case, revision=asked.revision, note="" if done else asked.note, by=asked.by)
        done += dismiss(desk, knowledge, rest)
    return done


def disallow(desk: AdminRepository, knowledge: StateCache, asked: OnGroup) -> list[AuditEntry]:
    named, alert = _group(desk, knowledge, asked)
    if alert:
        _expect_unchanged(desk, alert, asked.revision)
    return _end_allowances(desk, named, alert.case if alert else None, asked)


def once(
    desk: AdminRepository, transaction: str, asked: Decision, act: Callable[[], list[AuditEntry]]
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


def _end_allowances(
    desk: AdminRepository, named: list[str], case: str | None, asked: Decision
) -> list[AuditEntry]:
    accounts = accounts_of(desk.merged(), named)
    if ended := [pair for pair in desk.allowances() if accounts.issuperset(pair)]:
        desk.disallow(ended)
        return [desk.record("disallow", named, case, asked.note, asked.by)]
    return []


def _group(desk: AdminRepository, knowledge: StateCache, asked: OnGroup) -> tuple[list[str], Alert | None]:
    """The accounts in order, and any case that they come from."""
    if bool(asked.ids) == bool(asked.case):
        raise SidecarError("give either the `ids` of two or more players, or a `case`")
    accounts, alert = {account_meant(knowledge, given) for given in asked.ids}, None
    if asked.case:
        alert = case_meant(desk, asked.case)
        if alert.kind not in PAIR_KINDS:
            raise SidecarError(
                f"case {alert.case} is of the kind {alert.kind}, and only pact and feeding can be allowed: "
                "dismiss it instead"
            )
        accounts = set(alert.mentions())
    if len(set(map(knowledge.person, accounts))) < 2:
        raise SidecarError("that is one player, and it takes two or more to go easy on each other")
    return sorted(accounts), alert


def _decide(desk: AdminRepository, asked: OnCase, action: str, state: CaseState) -> list[AuditEntry]:
    alert = case_meant(desk, asked.case)
    if alert.state == state:
        return _only_note(desk, alert, asked)
    _expect_unchanged(desk, alert, asked.revision)
    if (alert.state, state) == ("retracted", "open"):
        raise SidecarError(f"case {alert.case} was retracted by the daemon: there is no decision to undo")
    revised, players = _revise(desk, alert, state), list(alert.mentions())
    if alert.kind in SAME_PERSON_KINDS and "confirmed" in (alert.state, state):
        players += sorted(accounts_of(desk.merged(), players).difference(players))
        _relink(desk, revised)
    return [desk.record(action, players, alert.case, asked.note, asked.by)]


def _only_note(desk: AdminRepository, alert: Alert, asked: Decision) -> list[AuditEntry]:
    """All was so already, but what they wrote is kept."""
    return [desk.record("note", alert.mentions(), alert.case, asked.note, asked.by)] if asked.note else []


def _expect_unchanged(desk: AdminRepository, alert: Alert, revision: int | None) -> None:
    if revision in (None, alert.revision):
        return
    if alert.state in ("confirmed", "dismissed"):
        raise SidecarError(f"decided meanwhile: look again. The case was {_last_verdict(desk, alert)}")
    raise SidecarError(
        f"changed meanwhile: look again. The case is {alert.state}, at revision {alert.revision}"
    )


def _last_verdict(desk: AdminRepository, alert: Alert) -> str:
    by = next((each.by for each in desk.trail(_TRAIL_READ, case=alert.case) if each.action in VERDICTS), "")
    return f"{alert.state} by {by}" if by else alert.state


def _revise(desk: AdminRepository, alert: Alert, state: CaseState) -> Alert:
    revised = alert.model_copy(update={"state": state, "revision": alert.revision + 1, "final": True})
    publication = seal(revised, alert.server, durable=True)
    desk.revise(revised)
    desk.send(alert.server, [publication])
    return revised


def _relink(desk: AdminRepository, alert: Alert) -> None:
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
