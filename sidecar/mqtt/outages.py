"""Says once that something is wrong and once that it is over, however many servers it affects."""

import threading
from collections.abc import Hashable

BROKER = "broker"
STATE = "state"


class Outages:
    """An outage has a name, and lasts for as long as anyone suffers it. Any thread may call."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._sufferers: dict[str, set[Hashable]] = {}

    def join(self, outage: str, sufferer: Hashable) -> bool:
        """True if the outage begins with this, and so is to be logged."""
        with self._lock:
            is_new = outage not in self._sufferers
            self._sufferers.setdefault(outage, set()).add(sufferer)
            return is_new

    def leave(self, outage: str, sufferer: Hashable) -> bool:
        """True if the outage ends with this."""
        with self._lock:
            if self._sufferers.get(outage) == {sufferer}:
                del self._sufferers[outage]
                return True
            self._sufferers.get(outage, set()).discard(sufferer)
            return False
