"""Turns likeness into odds. models/identity.md says how the numbers were fitted."""

from functools import cache
from typing import Literal

import msgspec

from sidecar.analysis.identity.gallery import Similarity
from sidecar.analysis.identity.profiles import Floats
from sidecar.analysis.shipped import read_shipped

ALIAS_P = 0.7
ALIAS_P_MID_MATCH = 0.95
"""Higher, because a guess that is looked at every few seconds has many chances to be wrong."""


class Scale(msgspec.Struct, frozen=True):
    slope: float
    offset: float
    ground_slope: float = 0.0

    def log_ratio(self, likeness: Similarity) -> Floats:
        """How much likelier this likeness is for one person than for two. With no trust it is 0."""
        ratio = self.slope * likeness.cosine
        ratio += self.ground_slope * likeness.on_ground
        ratio -= self.offset * likeness.trust
        ratio *= likeness.trust
        return ratio


class IdentityCalibration(msgspec.Struct, frozen=True):
    format: Literal[1]
    views: dict[str, Scale]


@cache
def shipped_calibration() -> IdentityCalibration:
    return read_shipped("identity.json", IdentityCalibration)
