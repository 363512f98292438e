"""Turns likeness into odds. models/identity.md says how the numbers were fitted."""

from functools import cache
from typing import Literal

import msgspec

from sidecar.analysis.identity.gallery import Likeness
from sidecar.analysis.identity.profiles import Floats
from sidecar.analysis.shipped import shipped_model
from sidecar.errors import SidecarError

ALIAS_P = 0.7
ALIAS_P_MID_MATCH = 0.95
"""Higher, because a guess that is looked at every few seconds has many chances to be wrong."""


class Scale(msgspec.Struct, frozen=True):
    slope: float
    offset: float
    ground_slope: float = 0.0

    def log_ratio(self, likeness: Likeness) -> Floats:
        """How much likelier this likeness is for one person than for two. With no trust it is 0."""
        alike = self.slope * likeness.cosine + self.ground_slope * likeness.on_ground
        return likeness.trust * (alike - self.offset * likeness.trust)


class Calibration(msgspec.Struct, frozen=True):
    format: Literal[1]
    views: dict[str, Scale]


@cache
def shipped_calibration() -> Calibration:
    path = shipped_model("identity.json")
    try:
        return msgspec.json.decode(path.read_bytes(), type=Calibration)
    except (OSError, msgspec.DecodeError) as error:
        raise SidecarError(
            f"cannot read the identity model {path}: {error}; reinstall game-sidecar"
        ) from error
