"""Forwards the old names until identity has moved to the new ones."""

from sidecar.features import combat, weapons
from sidecar.features.vitals import Forwarder


class Tactics(Forwarder):
    uses = (combat.Tactics, weapons.Shots)

    def counts(self, index):
        return {**self.used[0].counts(index), **self.used[1].counts(index)}
