"""A column of categories in model space: every level at the same distance from every other."""

import hashlib
import math
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from functools import cached_property
from typing import Literal, Self

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray
from pydantic import Field, PositiveInt, model_validator

from somfuse._util import parsing
from somfuse._util.arrays import Floats, Floats32
from somfuse.preprocessing.feature import Feature

MAX_WIDTH = 64
"""Up to this many levels, each has an axis. Past it the commonest OWN_AXES do, and the rest get patterns of signs on
the other axes, which leaves them about equally far apart."""
OWN_AXES = 32
MAX_LEVELS = 10_000
OTHER = "(other)"
BLANK = "(blank)"
"""The level of a tick box that is not ticked."""
LEAST_IMPURITY = 0.25
"""A column whose Gini impurity is lower gets that much less variance, so that a rare value does not dominate."""
_RECOGNISED = 1_000


class Category(Feature):
    kind: Literal["category"] = "category"
    levels: list[str] = Field(min_length=1, max_length=MAX_LEVELS)
    """Commonest first."""
    counts: list[PositiveInt]
    is_tick_box: bool = False
    """Whether a missing value means the level BLANK."""
    new_level_rate: float = Field(default=1.0, ge=0, le=1)
    """The Good-Turing estimate of how often a row has a level that is not among `levels`. At 1, none is surprising."""

    stored_as = Feature.stored_as | {"levels": "levels", "counts": "counts", "is_tick_box": "tick_box"}
    stored_as |= {"new_level_rate": "new_level_rate"}

    @model_validator(mode="after")
    def _one_count_each(self) -> Self:
        if not len(set(self.levels)) == len(self.levels) == len(self.counts):
            raise ValueError("levels must be distinct, with one count each")
        return self

    @classmethod
    def fit(cls, name: str, column: pa.ChunkedArray, weight: float, variance: float, is_tick_box: bool) -> Self:
        """Levels so far apart that the column has the given variance, unless one level holds nearly every row."""
        tally: Counter[str] = Counter()
        found, numbers = column.value_counts().flatten()
        for level, count in zip(parsing.as_text(found, name).to_pylist(), numbers.to_pylist(), strict=True):
            if level is not None or is_tick_box:
                tally[BLANK if level is None else level] += count
        levels = sorted(tally, key=lambda level: (-tally[level], level))[:MAX_LEVELS]
        counts = [tally[level] for level in levels]
        impurity = 1 - sum(count**2 for count in counts) / sum(counts) ** 2
        return cls(
            name=name,
            weight=weight,
            scale=math.sqrt(max(impurity, LEAST_IMPURITY) / variance),
            levels=levels,
            counts=counts,
            is_tick_box=is_tick_box,
            new_level_rate=(counts.count(1) + tally.total() - sum(counts)) / tally.total(),
        )

    @property
    def width(self) -> int:
        return min(len(self.levels), MAX_WIDTH)

    @cached_property
    def points(self) -> Floats32:
        """Each level in model space, and then a missing value."""
        points = (self._directions - self._centre) * self.gain
        return np.vstack([points, np.full(self.width, np.nan)]).astype(np.float32)

    @cached_property
    def places(self) -> dict[object, float]:
        """The place among `levels` of each value that is known to stand for one, and what None means."""
        aliases = {(alias, place) for place, level in enumerate(self.levels) for alias in self._aliases(level)}
        claims = Counter(alias for alias, _ in aliases)
        places: dict[object, float] = {alias: place for alias, place in aliases if claims[alias] == 1}
        places |= {level: place for place, level in enumerate(self.levels)}
        return places | {None: places.get(BLANK, math.nan) if self.is_tick_box else math.nan}

    def read(self, value: object) -> float | None:
        """The place of a value's level, NaN if it is missing, or None if training never saw it."""
        if isinstance(value, list | tuple | dict | set | np.ndarray):
            raise ValueError
        if value in self.places:
            return self.places[value]
        if isinstance(value, str):
            word = value.strip()
            for spelling in (word, word.lower()) if self._is_flag or self.is_tick_box else (word,):
                if spelling in self.places:
                    return self.places[spelling]
        return self.places[None] if parsing.is_missing(value) else None

    def named(self, places: Floats) -> NDArray[np.object_]:
        return np.array([*self.levels, None], object)[np.fmin(places, len(self.levels)).astype(np.intp)]

    def shares(self, part: Floats) -> dict[str, Floats]:
        own = self._mixture(part)[:, : self._own].clip(0, 1)
        if self._own == len(self.levels):
            return dict(zip(self.levels, (own / np.maximum(own.sum(1, keepdims=True), 1e-12)).T, strict=True))
        own /= np.maximum(own.sum(1, keepdims=True), 1)
        return dict(zip(self.levels, own.T, strict=False)) | {OTHER: (1 - own.sum(1)).clip(0, 1)}

    def decode(self, part: Floats) -> NDArray[np.object_]:
        """The commonest level. One without an axis of its own can be told only where it holds most of the rows."""
        shares = self.shares(part)
        commonest = np.array(list(shares), object)[np.argmax(list(shares.values()), axis=0)]
        if self._own < len(self.levels):
            likeness = self._mixture(part) @ self._directions[:_RECOGNISED].T
            clear = likeness.max(1) > 0.6
            commonest[clear] = np.array(self.levels, object)[likeness[clear].argmax(1)]
        commonest[np.isnan(part[:, 0])] = None
        return commonest

    def _mixture(self, part: Floats) -> Floats:
        return part / self.gain + self._centre

    @property
    def _own(self) -> int:
        return len(self.levels) if len(self.levels) <= MAX_WIDTH else OWN_AXES

    @cached_property
    def _directions(self) -> Floats:
        directions = np.eye(len(self.levels), self.width)
        if shared := self.width - self._own:
            digests = b"".join(hashlib.shake_128(level.encode()).digest(shared) for level in self.levels[self._own :])
            signs = np.where(np.frombuffer(digests, np.uint8) & 1, 1.0, -1.0).reshape(-1, shared)
            directions[self._own :, self._own :] = signs / math.sqrt(shared)
        return directions

    @cached_property
    def _centre(self) -> Floats:
        return np.average(self._directions, axis=0, weights=self.counts)

    @cached_property
    def _is_flag(self) -> bool:
        words = {level.lower() for level in self.levels}
        return any(words <= pair for pair in ({"true", "false"}, {"yes", "no"}, {"y", "n"}, {"t", "f"}))

    def _aliases(self, level: str) -> Iterator[object]:
        """Other values that mean the level: 3 and 3.0 for "3", or True and "Yes" for "true"."""
        if self._is_flag or (self.is_tick_box and len(self.levels) == 2):
            ticked = next((word for word in self.levels if word != BLANK), BLANK).lower() not in parsing.FALSE
            truth = level.lower() in parsing.TRUE if self._is_flag else (level != BLANK) == ticked
            yield from (truth, str(int(truth)), *(parsing.TRUE if truth else parsing.FALSE))
        if not self._is_flag:
            with suppress(ValueError):
                yield int(level) if level.lstrip("+-").isdecimal() else float(level)
