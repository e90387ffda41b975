"""SplitMix64, addressed by position."""

from statistics import NormalDist

import numpy as np

MASK = 2**64 - 1


def key_of(seed):
    return int(np.random.SeedSequence(seed).generate_state(1, np.uint64)[0])


def draw(key, index):
    z = (key + (index + 1) * 0x9E3779B97F4A7C15) & MASK
    z = (z ^ z >> 30) * 0xBF58476D1CE4E5B9 & MASK
    z = (z ^ z >> 27) * 0x94D049BB133111EB & MASK
    return z ^ z >> 31


def below(bits, count):
    return (bits >> 24) * count >> 40


def unit(bits):
    return (bits >> 12) / 2**52


def signed_unit(key, index):
    """A number in (-1, 1) from half a draw."""
    half = draw(key, index // 2) >> 32 * (index % 2) & 0xFFFFFFFF
    return ((half + 2**31) % 2**32 - 2**31 + 0.5) / 2**31


def normal(key, index):
    number = signed_unit(key, index)
    return np.sign(number) * -NormalDist().inv_cdf(abs(number) / 2)


def coin(key, index, rate):
    """Whether a uniform number is below the rate. Its binary digits lie across 64 draws."""
    digits = [draw(key, index // 64 * 64 + place) >> index % 64 & 1 for place in range(64)]
    return int("".join(map(str, digits)), 2) < int(rate * 2**64)
