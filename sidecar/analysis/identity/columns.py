"""Lays sketches out as the rows of a table with a column for each of some habits."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from sidecar.analysis.identity.profiles import Codes, FeatureVector, Floats, first_of_each, unpack

_SLOTS = 1 << 15


class Columns:
    """`codes` are sorted and distinct."""

    def __init__(self, codes: Codes) -> None:
        self.codes = codes
        # Codes are checksums, so their low bits nearly always find the column without a search.
        self._guesses = np.zeros(_SLOTS, dtype=np.int32)
        self._guesses[codes & (_SLOTS - 1)] = np.arange(len(codes))

    def of(self, found: Codes) -> NDArray[np.intp]:
        """The column of each code, or one past the last for a code that has none."""
        width = len(self.codes)
        if not width:
            return np.zeros(len(found), dtype=np.intp)
        columns = self._guesses.take(found & (_SLOTS - 1)).astype(np.intp)
        missed = (self.codes.take(columns) != found).nonzero()[0]
        if len(missed):
            sought = found[missed]
            places = self.codes.searchsorted(sought)
            places[self.codes.take(places, mode="clip") != sought] = width
            columns[missed] = places
        return columns

    def table(self, vectors: Sequence[FeatureVector]) -> Floats:
        rows, found, values = unpack(vectors)
        return self.spread(len(vectors), rows, self.of(found), values)

    def spread(
        self, height: int, rows: NDArray[np.intp], columns: NDArray[np.intp], values: Floats
    ) -> Floats:
        """A table with these values. `columns` are as `of` gives them."""
        stride = len(self.codes) + 1
        cells = np.zeros(height * stride)
        cells[rows * stride + columns] = values
        return cells.reshape(height, stride)[:, :-1]


def distinct(codes: Codes) -> Codes:
    ordered = np.sort(codes)
    return ordered[first_of_each(ordered)]
