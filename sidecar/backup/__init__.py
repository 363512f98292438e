"""Copies a whole store: into a backup, out of one, or into another database."""

from sidecar.backup.archive import back_up
from sidecar.backup.restore import Restored, move_store, restore_backup

__all__ = ["Restored", "back_up", "move_store", "restore_backup"]
