"""What one pass over a column of numbers, and a bounded sample of it, tell about it."""

import math
from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import Self

import numpy as np

from somfuse._util.arrays import Floats, Ints

SAMPLE = 4096
_MOST_SORTED = 32_768  # up to here, the order of the rows cannot change a transform
_ENOUGH_FOR_A_MODE = 256


@dataclass(frozen=True)
class Summary:
    values: Floats
    """Every finite value. The other fields mean nothing if there is none."""
    low: float
    high: float
    mean: float
    deviation: float

    @classmethod
    def of(cls, values: Floats) -> Self:
        if not len(values):
            return cls(values, 0.0, 0.0, 0.0, 0.0)
        low, high = float(values.min()), float(values.max())
        if not (math.isfinite(low) and math.isfinite(high)):
            return cls.of(values[np.isfinite(values)])
        mean = float(values.sum()) / len(values)
        centred = values - mean
        unit = high - low if 0 < high - low < 1e-100 else 1.0  # the squares of such values would vanish
        if unit != 1:
            centred /= unit
        # einsum, because a BLAS product depends on the number of threads.
        deviation = unit * math.sqrt(np.einsum("i,i", centred, centred) / len(values))
        return cls(values, low, high, mean, deviation)

    @cached_property
    def sample(self) -> Floats:
        """At most SAMPLE of the values, at evenly spaced quantiles."""
        ordered = np.sort(self.values[spread_out(len(self.values), _MOST_SORTED)])
        size = min(len(ordered), SAMPLE)
        return ordered[(2 * np.arange(size) + 1) * len(ordered) // (2 * size)]

    @property
    def median(self) -> float:
        return float(self.sample[len(self.sample) // 2])

    @property
    def impurity(self) -> float:
        """The Gini impurity of being at the mode or not, where most values are at it. Otherwise its largest, 0.5."""
        few = np.sort(self.values[spread_out(len(self.values), _ENOUGH_FOR_A_MODE)])
        share = max(np.count_nonzero(self.values == few[len(few) // 2]) / len(self.values), 0.5)
        return float(2 * share * (1 - share))

    @property
    def constant(self) -> bool:
        """Whether the values differ by no more than the rounding of whatever computed them."""
        return self.high - self.low <= 1e-15 * abs(self.high) or self.deviation == 0


@lru_cache(maxsize=8)
def spread_out(count: int, size: int = SAMPLE) -> Ints:
    """One row from each of `size` equal stretches, at golden-ratio offsets so that no period of the rows resonates."""
    if count <= size:
        return np.arange(count)
    stretch = np.arange(size)
    return ((stretch + stretch * 0.6180339887498949 % 1) * (count / size)).astype(np.int64)
