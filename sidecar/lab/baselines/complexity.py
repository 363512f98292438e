"""Measures of how complex a sequence is."""

import heapq
import zlib
from collections import Counter
from collections.abc import Sequence
from math import log, log2, nan

import numpy as np
from numpy.typing import NDArray

_TEMPLATE = 2
_TOLERANCE_SD = 0.2


def lzw_codes(text: bytes) -> int:
    """How many codes LZW writes, from a dictionary that starts with every single byte."""
    phrases: dict[tuple[int, int], int] = {}
    if not text:
        return 0
    phrase = text[0]
    for byte in text[1:]:
        if (longer := phrases.get((phrase, byte))) is None:
            phrases[phrase, byte] = 256 + len(phrases)
        phrase = byte if longer is None else longer
    return len(phrases) + 1


def huffman_bits(text: bytes) -> int:
    """The length under its own Huffman code. A lone symbol takes one bit each time."""
    weights = sorted(Counter(text).values())
    bits = 0
    while len(weights) > 1:
        merged = heapq.heappop(weights) + heapq.heappop(weights)
        heapq.heappush(weights, merged)
        bits += merged
    return bits or len(text)


def zlib_bytes(text: bytes) -> int:
    return len(zlib.compress(text))


def shannon_entropy(text: bytes) -> float:
    """Bits a symbol."""
    return sum(count / len(text) * log2(len(text) / count) for count in Counter(text).values())


def sample_entropy(series: NDArray[np.float64]) -> float:
    """Richman and Moorman's, with m = 2 and r = 0.2 standard deviations. NaN if no three samples recur."""
    from scipy.spatial.distance import pdist  # slow to import, and only a log with input needs it

    if len(series) < _TEMPLATE + 2:
        return nan
    runs = np.lib.stride_tricks.sliding_window_view(series, _TEMPLATE + 1)
    tolerance = _TOLERANCE_SD * series.std() + 1e-9
    short, long = (np.count_nonzero(pdist(r, "chebyshev") <= tolerance) for r in (runs[:, :-1], runs))
    return log(short / long) if long else nan


def band_shares(series: NDArray[np.float64], step_s: float, edges_hz: Sequence[float]) -> list[float]:
    """The share of the variance below, between and above the edges. NaN for a series that never varies."""
    if series.std() < 1e-9:
        return [nan] * (len(edges_hz) + 1)
    power = np.abs(np.fft.fft(series - series.mean())) ** 2
    band = np.searchsorted(edges_hz, np.abs(np.fft.fftfreq(len(series), step_s)), side="right")
    return [float(share) for share in np.bincount(band, power, len(edges_hz) + 1) / power.sum()]
