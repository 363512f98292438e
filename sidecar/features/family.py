"""What a family of features looks like to the pipeline."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from typing import Any, ClassVar, TypeAlias

from sidecar.events import Event
from sidecar.play.stay import Stay

Listener: TypeAlias = Callable[[Any, Any, Any, float], None]
"""Called with the event, its actor, its victim and the time in the match.

A `PlayerEvent` has an actor and no victim. A `Fight` has a victim, and an actor unless the world did it.
Other events have neither, but for a returned flag that names who returned it.
"""

Party: TypeAlias = Stay | None


class Family(ABC):
    """Made afresh for each match, and told only of events that count. It is never saved."""

    windowed: ClassVar[bool] = True
    """False if the analyses read only whole stays. The pipeline then makes it with no periods, so that
    `recent` fails, and rolls it only once a window, to bound its memory."""

    def __init__(self, periods: int) -> None:
        self.periods = periods
        """How many publishing periods make a window."""

    @abstractmethod
    def listeners(self) -> Mapping[type[Event], Listener]: ...

    @abstractmethod
    def roll(self, now: float) -> None:
        """A period has ended. Called whether or not estimates are being computed."""
