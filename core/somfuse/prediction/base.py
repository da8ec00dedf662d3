"""The contract of a prediction head: what it learns, what it says about a row, and how it is stored."""

import zlib
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from typing import TYPE_CHECKING, ClassVar, NamedTuple, Self

import numpy as np

from somfuse._util.arrays import Floats, Floats32, Ints
from somfuse.io.records import Reader, Record

if TYPE_CHECKING:
    from somfuse.evaluation.metrics import Split
    from somfuse.model import Model
    from somfuse.prediction.placement import Placement
    from somfuse.training.splits import TrainingData

Results = dict[str, np.ndarray]
"""Columns with one value for each row. Null is NaN among floats, None among words, and masked among the others."""


class LabelledRows(NamedTuple):
    rows: Floats32
    labels: Ints | None
    """Places among the classes, with -1 for none."""
    weights: Floats | None = None
    """How much each row counts, above 0; None where all count the same."""
    targets: Floats | None = None
    """NaN for none."""
    progress: Floats | None = None
    """In a time series, the share of its series that came before each row."""

    @property
    def counted(self) -> Floats:
        return np.ones(len(self.rows)) if self.weights is None else self.weights

    def take(self, picks: np.ndarray | slice) -> "LabelledRows":
        return LabelledRows._make(None if each is None else each[picks] for each in self)

    def join(self, more: "LabelledRows") -> "LabelledRows":
        pairs = zip(self, more, strict=True)
        return LabelledRows._make(None if own is None else np.append(own, np.asarray(its), 0) for own, its in pairs)

    def only(self, labels: Ints | None = None, targets: Floats | None = None) -> "LabelledRows":
        """With just this to predict, and without the rows that lack it."""
        rows = self._replace(labels=labels, targets=targets)
        known = labels >= 0 if labels is not None else ~np.isnan(np.empty(0) if targets is None else targets)
        return rows if known.all() else rows.take(known)


class Training(NamedTuple):
    """What a head may learn from."""

    data: "TrainingData"
    bmus: Ints
    """Of the training rows, on the fused map."""
    splits: Sequence["Split"]
    """The samples that were measured."""
    seed: int = 0

    def random(self, name: str) -> np.random.Generator:
        """A stream of its own for each head."""
        return np.random.default_rng([self.seed, zlib.crc32(name.encode())])


class Learning(NamedTuple):
    """A head that is not finished, because it can learn from the rows that a long table's sample left out."""

    add: Callable[[LabelledRows], None]
    finish: Callable[["Model"], "Head"]
    """Given the model as it will be stored."""


class Head(ABC):
    """One word of `include`. A head that learns nothing needs only `name` and `predict`."""

    name: ClassVar[str]
    measures: Mapping[str, float] = {}
    """What `fit` measured on the held-out rows, before it learnt from them. The model's metrics keep them."""

    @classmethod
    def fit(cls, model: "Model", training: Training) -> "Self | Learning | None":
        """None where there is nothing to learn. So far the model has its spec, encoding, map and unit statistics."""
        return None

    @classmethod
    def default(cls) -> Self:
        """The head of a map for which none was fitted, such as an imported codebook. It may raise InputError."""
        return cls()

    @abstractmethod
    def predict(self, placement: "Placement") -> Results:
        """For the rows of `placement.matrix`. Each row's results must not depend on the other rows."""

    def store(self) -> Record:
        """What `fit` learnt. It may hold nothing about single rows."""
        return {}

    @classmethod
    def load(cls, record: Reader, model: "Model") -> Self:
        return cls()
