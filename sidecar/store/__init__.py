"""What outlives the process: the store, which all servers share, and a journal for each."""

from sidecar.store.backend import StoreUnavailable
from sidecar.store.journal import Journal, Recovery
from sidecar.store.store import Store

__all__ = ["Journal", "Recovery", "Store", "StoreUnavailable"]
