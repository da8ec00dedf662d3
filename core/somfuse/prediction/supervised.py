"""Local models of a label or a target. Random candidates are cross-validated, and the best become members."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
import scipy

from somfuse._util import threads
from somfuse._util.arrays import Floats32, Ints
from somfuse.prediction.base import LabelledRows
from somfuse.prediction.coordinates import Coordinates
from somfuse.prediction.local_models import SAMPLED_VALUES, Learner, in_parts, predict_together
from somfuse.prediction.regions import MOST_REGIONS, NARROW, Hyperparameters, Regions
from somfuse.preprocessing import Encoding

_CANDIDATES, _MEMBERS = 32, 8
_SAMPLE, _ROWS_PER_CLASS = 7_500, 20
_FOLDS, _ENOUGH_HELD_OUT = 5, 1_500
_ROWS_PER_REGION = 60  # beyond MOST_REGIONS, up to twice as many
_ROUNDS, _RELEVANCE_ROWS, _RELEVANCE_OUTPUTS = 4, 800, 6
_HYPERPARAMETERS = (6, 10, 20, 60), (0.003, 0.03, 0.3), (0.2, 1.0), (4, 16, 64)
_JITTERS, _CUTS = (0.2, 0.6), (0, 0.3, 0.6)


class Validation(NamedTuple):
    """Predictions for rows that the models had not seen."""

    rows: LabelledRows
    costs: Floats32
    outputs: Floats32


def learn(
    train: LabelledRows, holdout: LabelledRows, encoding: Encoding, classes: int, rng: np.random.Generator
) -> tuple[Learner, Validation, Validation]:
    """A learner of all the rows; predictions to calibrate it on; and those of the holdout, which decided nothing.

    Each row has a label if there are `classes`, and otherwise a standardised target.
    """
    sample = _sample(train, rng)
    seeds = rng.integers(2**62, size=int(np.clip(_CANDIDATES * MOST_REGIONS // (classes or 1), _MEMBERS, _CANDIDATES)))
    folds = np.array_split(np.arange(len(sample.rows)), _FOLDS)[::-1]
    folds = folds[: -(-_ENOUGH_HELD_OUT // len(folds[-1]))]

    def validate(fold: Ints) -> list[np.ndarray]:
        rest = sample.take(np.delete(np.arange(len(sample.rows)), fold))
        learner = _start(rest, encoding, classes, seeds, MOST_REGIONS, np.random.default_rng([seeds[0], fold[0]]))
        learner.add(rest)
        points = learner.coordinates.transform(sample.rows[fold])
        posteriors = threads.each(lambda member: predict_together([member.estimate()], points), learner.members)
        return [np.array(each) for each in zip(*posteriors, strict=True)]

    costs, outputs = (np.concatenate(each, 1) for each in zip(*threads.each(validate, folds), strict=True))
    validated = sample.take(np.concatenate(folds))
    chosen = _select(outputs, validated, classes)
    most = int(np.clip(len(train.rows) / _ROWS_PER_REGION, MOST_REGIONS, 2 * MOST_REGIONS))
    learner = _start(sample, encoding, classes, seeds[chosen], most, rng)
    learner.add(train)
    held = calibration = Validation(holdout, *in_parts(learner.estimate().predict, holdout.rows))
    if len(holdout.rows) < _ENOUGH_HELD_OUT:
        crossed = np.exp(np.log(costs[chosen]).mean(0)), outputs[chosen].mean(0)
        calibration = Validation(validated.join(holdout), *map(np.concatenate, zip(crossed, held[1:], strict=True)))
    learner.add(holdout)
    return learner, calibration, held


def _sample(rows: LabelledRows, rng: np.random.Generator) -> LabelledRows:
    """In random order, or for a series in order of time. A rare class gets more than its share."""
    picks, most = rng.permutation(len(rows.rows)), min(_SAMPLE, SAMPLED_VALUES // rows.rows.shape[1])
    wanted = np.arange(len(picks)) < most
    if rows.labels is not None:
        order = np.argsort(labels := rows.labels[picks].astype(np.int16), kind="stable")
        wanted[order[np.arange(len(order)) - np.searchsorted(labels[order], labels[order]) < _ROWS_PER_CLASS]] = True
    picks = rng.permutation(picks[wanted])
    return rows.take(picks if rows.progress is None else picks[np.argsort(rows.progress[picks], kind="stable")])


def _start(
    sample: LabelledRows, encoding: Encoding, classes: int, seeds: Ints, most: int, rng: np.random.Generator
) -> Learner:
    """A member for each seed, which gives its hyperparameters and its columns."""
    coordinates, few = Coordinates.standardising(sample.rows, encoding), rng.permutation(len(sample.rows))
    few = few[:_RELEVANCE_ROWS]
    truth = _truth(sample.take(few), classes)
    if classes > _RELEVANCE_OUTPUTS:
        truth = truth @ rng.standard_normal((classes, _RELEVANCE_OUTPUTS), np.float32)
    if len(coordinates.dimensions) > NARROW:
        relevance = _relevances(np.nan_to_num(coordinates.standardise(sample.rows[few])), truth, 2)[-1]
        coordinates = replace(coordinates, scales=coordinates.scales * relevance).reduced(sample.rows, rng, classes)
    learner = Learner(coordinates, sample)
    path, spreads = _relevances(learner.sample.rows[few], truth, _ROUNDS), learner.sample.rows.std(0)

    def member(task: tuple[int, np.random.Generator]) -> Regions:
        own = np.random.default_rng(task[0])
        size, ridge, prior, degrees, jitter, cut = (
            each[own.integers(len(each))] for each in (*_HYPERPARAMETERS, _JITTERS, _CUTS)
        )
        scales = _normalise(path[own.integers(len(path))] * np.exp(jitter * own.normal(size=len(spreads))))
        columns = np.argsort(-scales * spreads, kind="stable")[: (scales >= cut).sum()]
        hyperparameters = Hyperparameters(size, ridge, prior, int(degrees), most=most)
        return Regions(learner.sample, hyperparameters, task[1], columns, scales[columns], classes=classes)

    learner.members = threads.each(member, zip(seeds, rng.spawn(len(seeds)), strict=True))
    return learner


def _truth(rows: LabelledRows, classes: int) -> Floats32:
    if rows.labels is None:
        return np.array(rows.targets, np.float32)[:, None]
    return (rows.labels[:, None] == np.arange(classes)).astype(np.float32)


def _select(outputs: Floats32, rows: LabelledRows, classes: int) -> Ints:
    """Forward selection with replacement, by squared error. Members with many regions are fewer."""
    errors = (outputs[..., : classes or 1] - _truth(rows, classes)).clip(-1e6, 1e6)
    errors = (errors * np.sqrt(rows.counted / rows.counted.mean())[:, None]).reshape(len(errors), -1)
    products, chosen = errors @ errors.T, list[int]()
    for _ in range(_MEMBERS if classes <= 4 * MOST_REGIONS else _MEMBERS // 2):
        chosen.append(int(np.argmin(2 * products[chosen].sum(0) + products.diagonal())))
    return np.array(chosen)


def _relevances(points: Floats32, truth: Floats32, rounds: int) -> list[Floats32]:
    """Scales for the columns, ever more selective: the RMS gradient of a kernel ridge fit in the scales before."""
    path, points = [np.ones(points.shape[1], np.float32)], points.clip(-100, 100)
    for _ in range(rounds):
        scaled = points * path[-1]
        norms = np.square(scaled).sum(1)
        apart = np.sqrt((norms[:, None] + norms - 2 * scaled @ scaled.T).clip(0))
        bandwidth = apart.mean() + np.float32(1e-9)
        kernel = np.exp(apart / (-2 * bandwidth))
        slopes = kernel / np.where(apart > 0.01 * bandwidth, apart, np.inf)
        kernel[np.diag_indices(len(kernel))] = 1.05
        duals = scipy.linalg.lu_solve(scipy.linalg.lu_factor(kernel.T, True, False), truth - truth.mean(0))
        gradients = (slopes @ (dual[:, None] * scaled) - (slopes @ dual)[:, None] * scaled for dual in duals.T)
        path.append(_normalise(np.sqrt(sum(np.square(each).mean(0) for each in gradients)) * path[-1] + 1e-12))
    return path


def _normalise(scales: np.ndarray) -> Floats32:
    return (scales / np.sqrt(np.square(scales, dtype=float).mean())).clip(1e-6).astype(np.float32)
