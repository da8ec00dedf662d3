"""A column of vectors, such as embeddings, in model space. Their dimensions share one scale, which keeps angles."""

import math
from functools import cached_property
from typing import Literal, Self

import numpy as np
import pyarrow as pa
from pydantic import Field

from somfuse._util import parsing
from somfuse._util.arrays import Floats, Ints
from somfuse._util.limits import MAX_COLUMNS
from somfuse.errors import InputError
from somfuse.preprocessing.feature import Feature
from somfuse.preprocessing.normalising import normalise
from somfuse.preprocessing.number import Number
from somfuse.preprocessing.options import Preprocess
from somfuse.preprocessing.summary import spread_out


class Vector(Feature):
    kind: Literal["vector"] = "vector"
    centre: list[float] = Field(min_length=1, max_length=MAX_COLUMNS)

    stored_as = Feature.stored_as | {"centre": "centre"}

    @classmethod
    def fit(cls, name: str, column: pa.ChunkedArray, rows: Ints | None, preprocess: Preprocess, weight: float) -> Self:
        """From a sample of the rows. Scaled, the whole vector varies as much as one number does."""
        present = np.flatnonzero(column.is_valid())
        rows = present if rows is None or not len(both := np.intersect1d(present, rows)) else both
        is_sampled = np.zeros(len(column), bool)
        is_sampled[rows[spread_out(len(rows))]] = True
        matrix = parsing.as_matrix(column.filter(is_sampled), column.type.list_size).astype(float)
        if preprocess.normalises:
            normalise(matrix.T, preprocess.distance)
        sample = np.ma.masked_invalid(matrix)
        scale = 1.0 if preprocess.scale == "none" else math.sqrt(sample.var(0).filled(0).sum()) or 1.0
        if not math.isfinite(scale):
            raise InputError(f"The values of {name!r} are too large to compute with. Give them in smaller numbers.")
        return cls(name=name, weight=weight, centre=sample.mean(0).filled(0).tolist(), scale=scale)

    @property
    def width(self) -> int:
        return len(self.centre)

    @cached_property
    def numbers(self) -> list[Number]:
        """Its dimensions as the columns `name.1`, `name.2` and so on."""
        return [
            Number(name=f"{self.name}.{at}", weight=self.weight, centre=centre, scale=self.scale)
            for at, centre in enumerate(self.centre, 1)
        ]

    def decode(self, part: Floats) -> Floats:
        return part / self.gain + self.centre
