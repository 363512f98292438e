"""The families of one match: who hears each kind of event, and whose windows have to move."""

from collections.abc import Callable, Iterable, Mapping
from typing import Any, ClassVar, Protocol, TypeAlias

from sidecar.events import Event

_Listener: TypeAlias = Callable[[Any, Any, Any, float], None]


class Hearer(Protocol):
    """A `features.family.Family`, which this layer cannot import."""

    windowed: ClassVar[bool]

    def listeners(self) -> Mapping[type[Event], _Listener]: ...

    def roll(self, now: float) -> None: ...


class Audience(dict[type[Event], list[_Listener]]):
    """Listeners by kind of event, gathered on first use. Most logs never wake most families."""

    def __init__(self, families: Iterable[Hearer]) -> None:
        self._families = [(family, family.listeners()) for family in families]
        self.rolling: list[Hearer] = []
        """The windowed families that have heard anything. The others' windows are empty."""

    def __missing__(self, kind: type[Event]) -> list[_Listener]:
        listeners = self[kind] = []
        for family, heard in self._families:
            if kind in heard:
                listeners.append(heard[kind])
                if family.windowed and family not in self.rolling:
                    self.rolling.append(family)
        return listeners
