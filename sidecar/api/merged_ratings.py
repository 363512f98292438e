"""Keeps the retained ratings true when accounts are merged or parted."""

from collections.abc import Collection

from sidecar.analysis.skill import mode_kind
from sidecar.analysis.skill.rating import RATINGS
from sidecar.messages import Publication, Skill, to_publication, topic_of
from sidecar.pipeline.estimates import settled_skill
from sidecar.store.admin import AdminRepository
from sidecar.store.decisions import accounts_of


def restate_ratings(admin: AdminRepository, accounts: Collection[str]) -> None:
    """Deletes each account's rating, then gives each person's on the servers where they have played.

    The deletion also tells readers to forget the last `revision`, which falls when accounts are parted.
    """
    for server in admin.servers():
        topics = [topic_of(server, f"{Skill.channel}/{account}") for account in sorted(accounts)]
        admin.send(server, [Publication(topic, "", retain=True, durable=True) for topic in topics])
    merged, state_cache = admin.merged(), admin.excerpt(accounts)
    for person in sorted(set(accounts) - merged.keys()):
        history = admin.history(RATINGS, accounts_of(merged, [person]))
        for server, last in {header.server: header for header, _, _ in history}.items():
            skill = settled_skill(state_cache, person, last.game, mode_kind(last))
            admin.send(server, [to_publication(skill, server, retain=True, durable=True)])
