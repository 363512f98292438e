"""The generic webhook: the JSON of docs/notifications.md."""

from typing import Any

from sidecar.ids import digest
from sidecar.notify.hook import Announcement, Hook


class Webhook(Hook):
    name = "webhook"
    gone = frozenset({410})  # a 404 may be a proxy whose service is restarting

    def body(self, announcement: Announcement) -> dict[str, Any]:
        alert = announcement.alert
        return {
            "schema": 1,
            "id": digest(announcement.event, alert.case, repr(announcement.queued_at)),
            "event": announcement.event,
            "reason": alert.reason,
            "link": announcement.link,
            "alert": alert.model_dump(mode="json", by_alias=True, exclude=alert.unpublished),
        }
