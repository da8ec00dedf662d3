"""Labels for new rows, with calibrated probabilities that are low for a row unlike any labelled one."""

from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Annotated, NamedTuple, Self

import numpy as np
import scipy
from pydantic import Field

from somfuse._util.arrays import Floats, Floats32, Ints
from somfuse._util.limits import MAX_CLASSES
from somfuse._util.parsing import Classes
from somfuse.errors import InputError
from somfuse.evaluation.metrics import label_votes
from somfuse.io.records import Reader, Record
from somfuse.maps.map import Map
from somfuse.prediction import supervised
from somfuse.prediction.base import Head, LabelledRows, Learning, Results, Training
from somfuse.prediction.conformal import Calibration
from somfuse.prediction.coordinates import active_dimensions
from somfuse.prediction.local_models import Learner, LocalModels, in_parts
from somfuse.prediction.placement import Placement
from somfuse.prediction.regions import FEWEST_ROWS
from somfuse.preprocessing import Encoding

if TYPE_CHECKING:
    from somfuse.model import Model

_ATYPICAL = 0.02  # the p-value below which probabilities fall
_FEWEST_UNLABELLED, _LEAST_SKILL = 20, 0.1
_Share = Annotated[float, Field(ge=0, le=1)]


@dataclass(frozen=True, eq=False)
class Classifier:
    models: LocalModels
    costs: Calibration = field(default_factory=Calibration.empty)
    sharpness: float = 1.0
    """The inverse of a temperature."""
    floor: float = 0.0

    @classmethod
    def calibrate(cls, models: LocalModels, validation: supervised.Validation) -> Self:
        shares, weights, floor = validation.outputs, validation.rows.counted, 1 / validation.outputs.size

        def log_loss(sharpness: float) -> float:
            right = _sharpen(shares, sharpness, floor)[np.arange(len(shares)), validation.rows.labels]
            return float(-weights @ np.log(right))

        best = scipy.optimize.minimize_scalar(log_loss, bounds=(0.02, 3), options={"xatol": 0.02}).x
        return cls(models, Calibration.of(validation.costs, weights), float(best), floor)

    def probabilities(self, rows: Floats32) -> Floats32:
        """They add up to less than 1 for a row that is less typical than nearly all the labelled ones."""
        costs, shares = self.models.predict(rows)
        p_values = self.costs.p_values(costs)
        discount = (p_values / _ATYPICAL).clip(max=1)
        if self.costs.rows:  # however few the rows, what lies beyond them all is less trusted the further it lies
            discount *= (self.costs.scores[-1] / costs).clip(max=1)
        return _sharpen(shares, self.sharpness, self.floor) * discount[:, None].astype(np.float32)

    def store(self) -> Record:
        return self.models.store() | {"costs": self.costs.store(), "sharpness": self.sharpness, "floor": self.floor}

    @classmethod
    def load(cls, record: Reader, width: int, classes: int) -> Self:
        settings = record.value("sharpness", Annotated[float, Field(gt=0, le=3)]), record.value("floor", _Share)
        return cls(LocalModels.load(record, width, classes), Calibration.load(record.child("costs")), *settings)


@dataclass(frozen=True, eq=False)
class Labels(Head):
    name = "label"

    classes: Classes
    shares: Floats32
    """Units × classes: the share of each class in each unit of the fused map."""
    classifier: Classifier
    gate: Classifier | None = None
    """Tells labelled rows from the others, where they differ, as gated cells do from ungated ones."""
    gate_level: float = 1.0
    """Its mean probability for a labelled row."""
    measures: dict[str, float] = field(default_factory=dict)

    @classmethod
    def of_units(cls, classes: Classes, map: Map, encoding: Encoding, votes: np.ndarray) -> Self:
        """A row gets the votes of the nearest unit."""
        shares = (votes / votes.sum(1, keepdims=True)).astype(np.float32)
        models = LocalModels.of_centres(map.codebook, active_dimensions(encoding), shares)
        return cls(classes, shares, Classifier(models))

    @classmethod
    def fit(cls, model: "Model", training: Training) -> Self | Learning | None:
        data, count, rng = training.data, len(training.data.classes), training.random(cls.name)
        if (labels := data.train.labels) is None:
            return None
        votes, known = np.zeros((model.map.units, count)), labels >= 0
        weights = data.train.counted / data.train.counted[known].mean()
        votes[:, : labels.max() + 1] = label_votes(model.map, training.bmus, labels, weights)
        train, holdout = (rows.only(labels=rows.labels) for rows in (data.train, data.held))
        if np.median(np.bincount(labels[known])[labels[known]]) < 2 * FEWEST_ROWS:  # too few for regions of their own
            by_units = cls.of_units(data.classes, model.map, data.encoding, votes + 1 / count)
            return replace(by_units, measures=_measure(in_parts(by_units._decide, holdout.rows)[0], holdout))
        learner, validation, held = supervised.learn(train, holdout, data.encoding, count, rng)
        gate = _Gate.start(data.train, data.held, data.encoding, rng)

        def add(rows: LabelledRows) -> None:
            learner.add(rows.only(labels=rows.labels))
            if gate:
                gate.learner.add(_by_labelled(rows))

        def finish(model: "Model") -> Labels:
            classifier = Classifier.calibrate(learner.estimate(), validation)
            shares = in_parts(classifier.models.predict, model.map.codebook)[1]
            full = np.bincount(training.bmus[known], minlength=model.map.units) >= FEWEST_ROWS
            shares[full] = votes[full] / votes[full].sum(1, keepdims=True)
            labels = cls(
                data.classes, shares.clip(0, 1), classifier, measures=_measure(held.outputs.argmax(1), holdout)
            )
            return gate.finish(labels) if gate else labels

        return Learning(add, finish)

    @classmethod
    def default(cls) -> Self:
        raise InputError("This map has no labels. Train one with columns.label set, or leave label out of include.")

    def predict(self, placement: Placement) -> Results:
        likeliest, probability = in_parts(self._decide, placement.active)
        classes = np.array(self.classes, object if isinstance(self.classes[0], str) else None)
        return {"label": classes[likeliest], "label_probability": probability}

    def _decide(self, rows: Floats32) -> tuple[Ints, Floats]:
        probabilities = self.classifier.probabilities(rows)
        discount = (self.gate.probabilities(rows)[:, 1] / self.gate_level).clip(max=1) if self.gate else 1
        return probabilities.argmax(1), (probabilities.max(1) * discount).astype(float)

    def store(self) -> Record:
        gate = self.gate and self.gate.store() | {"level": self.gate_level}
        return {"classes": self.classes, "shares": self.shares, "classifier": self.classifier.store(), "gate": gate}

    @classmethod
    def load(cls, record: Reader, model: "Model") -> Self:
        classes, width = record.value("classes", Classes), model.encoding.width
        record.require(1 <= len(classes) <= MAX_CLASSES, f"classes must number from 1 to {MAX_CLASSES:,}")
        shares = record.array("shares", np.float32, (model.map.units, len(classes)), 0, 1)
        classifier = Classifier.load(record.child("classifier"), width, len(classes))
        if "gate" not in record:
            return cls(classes, shares, classifier)
        level = record.child("gate").value("level", Annotated[float, Field(gt=0, le=1)])
        return cls(classes, shares, classifier, Classifier.load(record.child("gate"), width, 2), level)


class _Gate(NamedTuple):
    """In training."""

    learner: Learner
    validation: supervised.Validation

    @classmethod
    def start(
        cls, train: LabelledRows, held: LabelledRows, encoding: Encoding, rng: np.random.Generator
    ) -> Self | None:
        if np.count_nonzero(np.asarray(train.labels) < 0) < _FEWEST_UNLABELLED:
            return None
        return cls(*supervised.learn(_by_labelled(train), _by_labelled(held), encoding, 2, rng)[:2])

    def finish(self, labels: Labels) -> Labels:
        """They get no gate if labels seem to be missing at random."""
        gate = Classifier.calibrate(self.learner.estimate(), self.validation)
        labelled = np.asarray(self.validation.rows.labels, bool)
        probabilities = _sharpen(self.validation.outputs, gate.sharpness, gate.floor)[:, 1]
        has_skill = np.mean((probabilities - labelled) ** 2) < (1 - _LEAST_SKILL) * labelled.var()
        return replace(labels, gate=gate, gate_level=float(probabilities[labelled].mean())) if has_skill else labels


def _by_labelled(rows: LabelledRows) -> LabelledRows:
    """Class 1 for the rows that have a label, and class 0 for the others."""
    return rows.only(labels=np.asarray(rows.labels).clip(max=0) + 1)


def _sharpen(shares: Floats32, sharpness: float, floor: float) -> Floats32:
    shares = (shares + np.float32(floor)) ** np.float32(sharpness)
    return shares / shares.sum(1, keepdims=True)


def _measure(predictions: Ints, rows: LabelledRows) -> dict[str, float]:
    if rows.labels is None or not len(predictions):
        return {}
    right, totals = (np.bincount(rows.labels, rows.counted * counts) for counts in (predictions == rows.labels, 1))
    recalls = right[totals > 0] / totals[totals > 0]
    return {
        "rows": len(predictions),
        "accuracy": float(right.sum() / totals.sum()),
        "balanced_accuracy": float(recalls.mean()),
    }
