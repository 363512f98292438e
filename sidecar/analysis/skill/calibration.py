"""Learns how far to trust a rapid model's scores.

SciPy's optimiser would do, but it takes longer to load than many refits take to run.
"""

import numpy as np

from sidecar.analysis.skill.model import Calibration
from sidecar.analysis.skill.readings import Array

MIN_FLOOR = 0.5
"""However well a model does, a few matches' results must be able to overrule it."""
_MIN_NOISE = 5.0
"""No example is as short as one kill or one second, so the fit must not be left to trust those."""
_LEAST_GAIN, _MOST_GAIN = 1e-3, 1e3
_LOW, _HIGH = np.log([MIN_FLOOR, _MIN_NOISE]), np.log([1e3, 1e5])
_START = np.log([1.0, 10.0])

_MOST_STEPS = 50
_LONGEST_STEP = 2.0
_STEP_SHARES = np.array([1.0, 0.5, 0.125, 0.015])[:, None]
_NUDGE = 1e-4
_STENCIL = _NUDGE * np.array([(0, 0), (1, 0), (0, 1), (-1, 0), (0, -1), (1, 1)])
_SETTLED = 1e-10


def calibrate(measured: Array, amount: Array, skill: Array, weight: Array) -> Calibration:
    """The calibration under which the true skills are likeliest, given what the model `measured`.

    The best gain follows from a floor and a noise, so Newton's method seeks only the logs of those two.
    """
    weight, scarcity = weight / weight.sum(), 1 / amount
    squares, products, skills = weight * measured**2, weight * measured * skill, weight * skill**2

    def surprise(logs: Array) -> tuple[Array, Array]:
        """For each row of logs, with the best gain there."""
        floor, noise = np.exp(logs).T[:, :, None]
        precision = 1 / (floor + noise * scarcity)
        shared, own = precision @ products, (precision**2 / (1 + precision)) @ squares
        slope = (shared / np.maximum(own, 1e-300)).clip(1 / _MOST_GAIN, 1 / _LEAST_GAIN)
        return precision @ skills + slope * (slope * own - 2 * shared) - np.log1p(
            precision
        ) @ weight, 1 / slope

    logs = _START
    for _ in range(_MOST_STEPS):
        around, _ = surprise(logs + _STENCIL)
        tries = (logs + _STEP_SHARES * _newton_step(logs, around)).clip(_LOW, _HIGH)
        found, _ = surprise(tries)
        if found.min() < around[0]:
            logs = tries[found.argmin()]
        if not found.min() < around[0] - _SETTLED:
            break
    gain = surprise(logs[None])[1][0]
    return Calibration(*(float(f"{value:.4g}") for value in (gain, *np.exp(logs))))


def _newton_step(logs: Array, around: Array) -> Array:
    """Downhill, from the values at the stencil. What is pressed against a bound stays there."""
    here, ahead, behind = around[0], around[1:3], around[3:5]
    slope = (ahead - behind) / (2 * _NUDGE)
    (first, second), mixed = ahead + behind - 2 * here, around[5] - ahead.sum() + here
    free = np.where(slope > 0, logs > _LOW, logs < _HIGH)
    mixed *= free.all()
    bends, axes = np.linalg.eigh(np.array([[first, mixed], [mixed, second]]) / _NUDGE**2)
    step: Array = -axes @ ((slope * free) @ axes / np.maximum(np.abs(bends), 1e-9))
    return step / max(1.0, float(np.abs(step).max()) / _LONGEST_STEP)
