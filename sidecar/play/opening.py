"""Names a match by how it opens. Start lines repeat, but play does not."""

from hashlib import blake2b

from msgspec.json import Encoder
from msgspec.structs import astuple

from sidecar.events import EVENT_TYPES, Event, Join
from sidecar.play.seats import masked

KILLS_IN_KEY = 10
UNSTAMPED_KILLS_IN_KEY = 30
"""Without times, the first ten kills of two duels are often the same."""

_ENCODER = Encoder()
_TAGS = {kind: kind.__struct_config__.tag for kind in EVENT_TYPES}


class Opening:
    """Gives the `key` once enough has been played that no other match can have begun the same way."""

    def __init__(self, seed: str) -> None:
        self.key: str | None = None
        self.events: list[Event] = []
        """Append to it while `key` is None."""
        self._hash = blake2b(seed.encode(), digest_size=8)
        self._kills = 0

    def so_far(self) -> str:
        if self.events:
            # Masked, so that erasing a player leaves the key as it is.
            events = (masked(event) if isinstance(event, Join) else event for event in self.events)
            # Every field, because an event's own JSON may or may not leave out a default.
            fields = [(_TAGS[type(event)], astuple(event)) for event in events]
            self._hash.update(_ENCODER.encode_lines(fields))
            self.events.clear()
        return self._hash.hexdigest()

    def count_kill(self, *, stamped: bool) -> None:
        self._kills += 1
        if self._kills >= (KILLS_IN_KEY if stamped else UNSTAMPED_KILLS_IN_KEY):
            self.seal()

    def seal(self) -> str:
        self.key = self.key or self.so_far()
        return self.key
