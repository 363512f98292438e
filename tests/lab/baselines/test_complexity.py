from math import erf, isnan, log, pi

import numpy as np
import pytest

from sidecar.lab.baselines import complexity


@pytest.mark.parametrize(("text", "codes"), [(b"", 0), (b"a" * 10, 4), (b"TOBEORNOTTOBEORTOBEORNOT", 16)])
def test_lzw(text, codes):
    assert complexity.lzw_codes(text) == codes


def test_huffman():
    counts = dict(zip(b"abcdef", (45, 13, 12, 16, 9, 5), strict=True))
    assert complexity.huffman_bits(b"".join(bytes([byte]) * n for byte, n in counts.items())) == 224
    assert complexity.huffman_bits(b"aaa") == 3


def test_zlib():
    assert complexity.zlib_bytes(b"") == 8
    assert complexity.zlib_bytes(b"ab" * 500) < 30
    assert complexity.zlib_bytes(np.random.default_rng(0).bytes(1000)) == 1011  # stored as it is


def test_shannon_entropy():
    assert complexity.shannon_entropy(b"aabc") == 1.5
    assert complexity.shannon_entropy(b"aaaa") == 0


def test_sample_entropy():
    # Of the pairs 01, 10, 01, 11, 10 two recur, and of their triples none or one.
    assert isnan(complexity.sample_entropy(np.array([0.0, 1, 0, 1, 1, 0, 0])))
    assert complexity.sample_entropy(np.array([0.0, 1, 0, 1, 1, 0, 1])) == pytest.approx(log(2))
    assert complexity.sample_entropy(np.tile([0.0, 1, 2], 20)) == 0
    noise = np.random.default_rng(0).normal(size=1500)
    assert complexity.sample_entropy(noise) == pytest.approx(-log(erf(0.1)), abs=0.07)


def test_band_shares():
    t = np.arange(200) * 0.1
    series = 5 + 2 * np.sin(2 * pi * 0.25 * t) + np.sin(2 * pi * 3 * t)
    assert complexity.band_shares(series, 0.1, (1, 2)) == pytest.approx([0.8, 0, 0.2])
    assert np.isnan(complexity.band_shares(np.ones(20), 0.1, (1, 2))).all()
