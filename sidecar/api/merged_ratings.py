"""Keeps the retained ratings true when accounts are merged or parted."""

from collections.abc import Collection

from sidecar.analysis.skill import mode_kind
from sidecar.analysis.skill.rating import RATINGS
from sidecar.messages import Publication, Skill, seal, topic_of
from sidecar.pipeline.estimates import settled_skill
from sidecar.store.admin import AdminRepository
from sidecar.store.merges import accounts_of


def restate_ratings(desk: AdminRepository, accounts: Collection[str]) -> None:
    """Deletes each account's rating, then gives each person's on the servers where they have played.

    The deletion also tells readers to forget the last `revision`, which falls when accounts are parted.
    """
    for server in desk.servers():
        topics = [topic_of(server, f"{Skill.channel}/{account}") for account in sorted(accounts)]
        desk.send(server, [Publication(topic, "", retain=True, durable=True) for topic in topics])
    merged, knowledge = desk.merged(), desk.excerpt(accounts)
    for person in sorted(set(accounts) - merged.keys()):
        history = desk.history(RATINGS, accounts_of(merged, [person]))
        for server, last in {header.server: header for header, _, _ in history}.items():
            skill = settled_skill(knowledge, person, last.game, mode_kind(last))
            desk.send(server, [seal(skill, server, retain=True, durable=True)])
