"""The baseline: the random forests of Buckley, Chen and Knowles, section VI."""

from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn import config_context
from sklearn.ensemble import RandomForestClassifier, RandomForestRegressor

from sidecar.lab.baselines.input_features import FEATURES

TREES = 500
FOLDS = 5
TIERS = 4
_REGRESSION_NODE = 5
"""R's randomForest, which the paper used, splits no node of this size or less in regression."""
_NOTHING_TO_MEASURE = -1.0


def columns_of(group: str) -> list[int]:
    return [n for n, feature in enumerate(FEATURES) if feature.is_in(group)]


def tiers(skills: NDArray[np.float64], people: NDArray[np.float64]) -> NDArray[np.int_]:
    """Which quarter of `people` each skill falls in, as the paper's groups nearly do. Novices are 0."""
    below = np.searchsorted(np.sort(people), skills)
    return np.minimum(below * TIERS // len(people), TIERS - 1)


def left_out(
    features: NDArray[np.float64], target: NDArray[Any], folds: NDArray[np.int_], trees: int = TREES
) -> NDArray[Any]:
    """What a forest grown without its fold says of each row.

    A target of floats, such as mean score or kill-death ratio, is regressed. Any other is classified.
    """
    shared = {"n_estimators": trees, "max_features": "sqrt", "random_state": 0}
    forest = (
        RandomForestRegressor(min_samples_split=_REGRESSION_NODE + 1, **shared)
        if target.dtype.kind == "f"
        else RandomForestClassifier(**shared)
    )
    features, said = np.nan_to_num(features, nan=_NOTHING_TO_MEASURE), np.zeros_like(target)
    with config_context(skip_parameter_validation=True):  # or each tree checks them again
        for fold in np.unique(folds):
            out = folds == fold
            said[out] = forest.fit(features[~out], target[~out]).predict(features[out])
    return said
