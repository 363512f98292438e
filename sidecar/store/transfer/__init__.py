"""A whole store at once: into a backup, out of one, or into another database."""

from sidecar.store.transfer.backup import back_up
from sidecar.store.transfer.move import move_store
from sidecar.store.transfer.restore import Restored, restore_backup

__all__ = ["Restored", "back_up", "move_store", "restore_backup"]
