"""Forwards the old names until identity has moved to the new ones."""

from sidecar.features.base import FeatureExtractor
from sidecar.features.movement import Movement
from sidecar.features.weapons import Shots


class Forwarder(FeatureExtractor):
    def __init__(self, periods, *used):
        super().__init__(periods)
        self.used = used

    def listeners(self):
        return {}

    def part(self, *, in_window):
        return type(self)(self.periods, *(each.part(in_window=in_window) for each in self.used))


class Vitals(Forwarder):
    uses = (Shots, Movement)
    inferred = property(lambda self: self.used[0].inferred)
    shots = property(lambda self: self.used[0].shots)
    totals = property(lambda self: self.used[1].totals)
