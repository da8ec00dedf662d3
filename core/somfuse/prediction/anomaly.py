"""Conformal p-values: how far a row is from normal, ranked among rows that had no part in saying what normal is."""

import math
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING, NamedTuple, Self

import numpy as np
from pydantic import PositiveFloat

from somfuse._util import threads
from somfuse._util.arrays import Bools, Floats, Floats32, Ints
from somfuse._util.limits import MAX_HELD_OUT
from somfuse.io.records import Reader, Record
from somfuse.prediction.base import Head, LabelledRows, Learning, Results, Training
from somfuse.prediction.conformal import Calibration
from somfuse.prediction.coordinates import active_dimensions, feature_numbers
from somfuse.prediction.density import Density, learn_density
from somfuse.prediction.local_models import Learner, LocalModels
from somfuse.prediction.placement import Placement
from somfuse.preprocessing import Encoding
from somfuse.preprocessing.series import widening

if TYPE_CHECKING:
    from somfuse.model import Model
    from somfuse.training.splits import TrainingData

_Fold = tuple[Ints, Ints, Floats | None]
"""The rows to learn from, the rows to score, and the extra variance to allow."""
_ENOUGH_HELD_OUT = 5_000
_NOISE_SHARE = 0.5  # of the variance within units; the rest is taken to follow the units' covariances
_FEW_ROWS = 2_000  # a smaller table has ten folds, since a model that lacked a fifth of it would be much worse


class Constants(NamedTuple):
    """The dimensions in which some rows do not differ."""

    dimensions: Ints
    values: Floats32
    roundings: Floats

    @classmethod
    def of(cls, rows: Floats32, encoding: Encoding) -> Self:
        lows, highs = np.fmin.reduce(rows), np.fmax.reduce(rows)
        constant = np.flatnonzero(highs - lows <= 1e-6 * encoding.roundings)
        dimensions = np.intersect1d(constant, active_dimensions(encoding))
        return cls(dimensions, lows[dimensions], encoding.roundings[dimensions])

    def changes(self, rows: Floats32) -> Bools:
        return np.abs(rows[:, self.dimensions] - self.values) > self.roundings


@dataclass(frozen=True, eq=False)
class Anomaly(Head):
    name = "anomaly"

    model: "Model"
    density: Density
    calibration: Calibration
    change_cost: float
    """What a change in a constant column adds to the squared score."""

    @classmethod
    def fit(cls, model: "Model", training: Training) -> Learning:
        data, rng, encoding = training.data, training.random(cls.name), training.data.encoding
        train, held, by_cut = data.train.only(), data.held.only(), data.extra_variances
        total, change_cost = len(train.rows) + len(held.rows), float(model.hits.sum())
        if len(held.rows) >= _ENOUGH_HELD_OUT and not by_cut:
            learner = learn_density(train, encoding, rng, total)
            scores = cls(model, Density.of(learner, encoding), Calibration.empty(), change_cost).scores(held.rows)
            calibration = Calibration.of(scores, held.counted)
            learner.add(held)
        else:
            learner = learn_density(every := train.join(held), encoding, rng, total)
            calibration = _cross_calibrate(every, learner, data, rng, change_cost)

        def finish(model: "Model") -> Anomaly:
            return cls(model, Density.of(learner, encoding, by_cut.get(1)), calibration, change_cost)

        return Learning(lambda rows: learner.add(rows.only()), finish)

    @classmethod
    def of_codebook(cls, model: "Model") -> Self:
        """For a map that came without rows. Its units stand in for them, and nothing calibrates it."""
        dimensions, codebook = active_dimensions(model.encoding), model.map.codebook
        models = LocalModels.of_centres(codebook, dimensions, codebook[:, :0])
        features, bounds = feature_numbers(model.encoding)[dimensions], np.array([codebook.min(0), codebook.max(0)])
        return cls(model, Density(models, features, bounds), Calibration.empty(), 1)

    def scores(self, rows: Floats32) -> Floats:
        return _score(rows, self.density, self.constants, self.change_cost)

    @cached_property
    def constants(self) -> Constants:
        """The unit means lack the held-out rows, which the density's bounds take in."""
        return Constants.of(np.vstack([self.model.unit_stats.occupied[0], self.density.bounds]), self.model.encoding)

    @cached_property
    def conditional(self) -> Density:
        """The density that predicts some of a row's values from the others.

        That takes covariances. A map that was stored without them learns them from the means of its units.
        """
        if self.density.models.members[0].rank or not self.calibration.rows:
            return self.density
        (means, hits), encoding = self.model.unit_stats.occupied, self.model.encoding
        rows = LabelledRows(means, None, hits)
        with threads.serial_blas():
            learner = learn_density(rows, encoding, np.random.default_rng(0), 2 * len(means))
            noise = None if self.model.variances is None else _NOISE_SHARE * self.model.variances
            return replace(Density.of(learner, encoding, noise), bounds=self.density.bounds)

    def store(self) -> Record:
        parts = {"density": self.density.store(), "calibration": self.calibration.store()}
        return parts | {"change_cost": self.change_cost}

    @classmethod
    def load(cls, record: Reader, model: "Model") -> Self:
        density, calibration = Density.load(record.child("density"), model.encoding), record.child("calibration")
        return cls(model, density, Calibration.load(calibration), record.value("change_cost", PositiveFloat))

    def predict(self, placement: Placement) -> Results:
        scores, known = self.scores(placement.active), self.calibration.rows
        if placement.window_shares is not None:  # the mean of fewer rows is noisier
            scores *= np.sqrt(placement.window_shares)
        p_values, rate = self.calibration.p_values(scores), placement.false_alarm_rate
        for new_level in placement.new_levels.values():
            p_values = np.minimum(p_values, np.maximum(new_level, 1 / (known + 1)))
        flagged = p_values <= rate if 1 / (known + 1) <= rate else np.ma.masked_all(len(scores), bool)
        if not known:
            placement.notes.append("Anomalies are null, because this map came without rows to calibrate them on.")
            scores = p_values = np.full(len(scores), np.nan)
        elif 1 / (known + 1) > rate:
            placement.notes.append(
                f"Anomalies are null, because this map was calibrated on {known:,} rows, too few for a "
                f"false_alarm_rate of {rate:g}. Ask for {math.ceil(1e6 / (known + 1)) / 1e6:g} or more, "
                "or train on more rows."
            )
        return {"p_value": p_values, "is_anomaly": flagged, "anomaly_score": scores}


def _score(rows: Floats32, density: Density, constants: Constants, change_cost: float) -> Floats:
    return np.sqrt(density.costs(rows) + change_cost * constants.changes(rows).sum(1))


def _cross_calibrate(
    rows: LabelledRows, whole: Learner, data: "TrainingData", rng: np.random.Generator, change_cost: float
) -> Calibration:
    """On folds of the rows, or on the later blocks of a series. `whole` has learnt from them all."""
    encoding, by_cut = data.encoding, data.extra_variances
    folds = _later_blocks(rows, by_cut, rng) if by_cut else _folds(len(rows.rows), rng)
    median_cost = None if by_cut else Density.of(whole, encoding).median_cost

    def score(task: tuple[_Fold, np.random.Generator]) -> Floats:
        (seen, unseen, extra_variance), stream = task
        learner = learn_density(known := rows.take(seen), encoding, stream, len(rows.rows))
        density = Density.of(learner, encoding, extra_variance)
        density = replace(density, median_cost=median_cost or density.median_cost)
        return _score(rows.rows[unseen], density, Constants.of(known.rows, encoding), change_cost)

    scores = np.concatenate(threads.each(score, zip(folds, rng.spawn(len(folds)), strict=True)))
    if by_cut:
        scores *= widening(np.array(len(scores) / encoding.preprocess.window))
    return Calibration.of(scores, rows.counted[np.concatenate([fold[1] for fold in folds])])


def _folds(count: int, rng: np.random.Generator) -> list[_Fold]:
    """As many as it takes to score enough."""
    folds = np.array_split(rng.permutation(count), min(10 if count < _FEW_ROWS else 5, count))
    folds = [fold[:MAX_HELD_OUT] for fold in folds[: -(-_ENOUGH_HELD_OUT // len(folds[-1]))]]
    return [(np.delete(np.arange(count), fold), fold, None) for fold in folds]


def _later_blocks(rows: LabelledRows, extra_variances: dict[float, Floats], rng: np.random.Generator) -> list[_Fold]:
    """For each cut of a series: the rows before it, some of those after it, and the extra variance known by then."""
    order, folds = np.argsort(np.asarray(rows.progress), kind="stable"), list[_Fold]()
    for cut in sorted(extra_variances)[:-1]:
        earlier, later = np.split(order, [max(int(cut * len(order)), 1)])
        folds.append((earlier, rng.permutation(later)[:_ENOUGH_HELD_OUT], extra_variances[cut]))
    return folds
