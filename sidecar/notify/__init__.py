"""Announces new alerts on Discord and to webhooks."""

from sidecar.notify.delivery import DeliveryWorker, NoticeQueue
from sidecar.notify.discord import Discord
from sidecar.notify.hook import Announcement, Hook, Outcome, Webhook, open_session
from sidecar.settings import Settings

__all__ = ["Announcement", "DeliveryWorker", "Hook", "NoticeQueue", "Outcome", "hooks_in", "open_session"]


def hooks_in(settings: Settings) -> list[Hook]:
    """Those that have a URL."""
    sections = ((Discord, settings.discord), (Webhook, settings.webhook))
    return [kind(section.url, section) for kind, section in sections if section.url]
