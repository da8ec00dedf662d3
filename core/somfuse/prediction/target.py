"""A number for each row, by local regression, with a conformal interval."""

from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Self

import numpy as np
from pydantic import PositiveFloat

from somfuse._util.arrays import Floats, Floats32
from somfuse.errors import InputError
from somfuse.io.records import Reader, Record
from somfuse.prediction import supervised
from somfuse.prediction.base import Head, LabelledRows, Learning, Results, Training
from somfuse.prediction.conformal import Calibration
from somfuse.prediction.local_models import LocalModels, in_parts
from somfuse.prediction.placement import Placement
from somfuse.prediction.regions import FEWEST_ROWS

if TYPE_CHECKING:
    from somfuse.model import Model


@dataclass(frozen=True, eq=False)
class Target(Head):
    name = "target"

    models: LocalModels
    centre: float
    scale: float
    errors: Calibration
    """In the deviations that the models expected."""
    means: Floats
    """In each unit of the fused map. Where it has few rows, the prediction at its weights stands in."""
    measures: dict[str, float] = field(default_factory=dict)

    @classmethod
    def fit(cls, model: "Model", training: Training) -> Learning | None:
        data, units = training.data, model.map.units
        if (targets := data.train.targets) is None:
            return None
        known = ~np.isnan(targets)
        centre, scale = float(targets[known].mean()), float(targets[known].std()) or 1.0

        def standardise(rows: LabelledRows) -> LabelledRows:
            return rows.only(targets=(np.asarray(rows.targets) - centre) / scale)

        train, holdout = standardise(data.train), standardise(data.held)
        learner, validation, held = supervised.learn(train, holdout, data.encoding, 0, training.random(cls.name))
        predictions, deviations = _summarise(validation.outputs)
        errors = Calibration.of(
            np.abs(np.asarray(validation.rows.targets) - predictions) / deviations, validation.rows.counted
        )

        def finish(model: "Model") -> Target:
            models, bmus = learner.estimate(), training.bmus[known]
            means = _summarise(in_parts(models.predict, model.map.codebook)[1])[0]
            sums, weights = (np.bincount(bmus, train.counted * np.asarray(each), units) for each in (train.targets, 1))
            np.divide(sums, weights, out=means, where=np.bincount(bmus, minlength=units) >= FEWEST_ROWS)
            return cls(models, centre, scale, errors, centre + scale * means, _measure(held, scale))

        return Learning(lambda rows: learner.add(standardise(rows)), finish)

    @classmethod
    def default(cls) -> Self:
        raise InputError("This map has no target. Train one with columns.target set, or leave target out of include.")

    def predict(self, placement: Placement) -> Results:
        predictions, deviations = _summarise(in_parts(self.models.predict, placement.active)[1])
        if np.isnan(bound := self.errors.bound(placement.coverage)):
            placement.notes.append(
                f"Intervals are null, because this map was calibrated on {self.errors.rows:,} rows, too few for a "
                f"coverage of {placement.coverage:g}. Ask for less, or train on more rows."
            )
        target, half = self.centre + self.scale * predictions, self.scale * deviations * bound
        return {"target": target, "target_low": target - half, "target_high": target + half}

    def store(self) -> Record:
        units = {"centre": self.centre, "scale": self.scale}
        return self.models.store() | units | {"errors": self.errors.store(), "means": self.means}

    @classmethod
    def load(cls, record: Reader, model: "Model") -> Self:
        return cls(
            LocalModels.load(record, model.encoding.width),
            record.value("centre", float),
            record.value("scale", PositiveFloat),
            Calibration.load(record.child("errors")),
            record.array("means", np.float64, [model.map.units], -1e300, 1e300),
        )


def _summarise(moments: Floats32) -> tuple[Floats, Floats]:
    """The mean and the deviation of each row's mixture."""
    means, squares = np.nan_to_num(moments).T.astype(float)
    return means, np.sqrt((squares - means**2).clip(1e-6))


def _measure(held: supervised.Validation, scale: float) -> dict[str, float]:
    if (truth := held.rows.targets) is None or not len(truth):
        return {}
    errors, weights = truth - held.outputs[:, 0], held.rows.counted / held.rows.counted.sum()
    squared, variance = weights @ errors**2, weights @ (truth - weights @ truth) ** 2
    measures = {"rmse": scale * np.sqrt(squared), "mae": scale * weights @ np.abs(errors)}
    measures |= {"r2": 1 - squared / variance} if variance > 1e-12 else {}
    return {"rows": len(truth)} | {name: float(value) for name, value in measures.items()}
