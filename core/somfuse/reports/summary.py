"""Another table on a map, group by group. It is added up chunk by chunk, so its size does not matter."""

import numpy as np
from pydantic import BaseModel

from somfuse._util.arrays import Floats, Ints
from somfuse._util.estimators import model_of
from somfuse.clustering.clusters import Clustering
from somfuse.clustering.lloyd import kmeans
from somfuse.kernels.sums import totals
from somfuse.model import Model
from somfuse.prediction.placement import FALSE_ALARM_RATE
from somfuse.reports.profiles import Trait, traits
from somfuse.reports.scanning import Groups, PlacedRows, Tables, column_of, grown, scan
from somfuse.training.splits import plain

MAX_GROUPS = 1_000
_MOST_COUNTS = 5_000_000
_MOST_REGIONS = 24
_ROWS_PER_REGION = 20
_FAR = 0.2  # the p-value below which a row counts as far from normal
_MOST_SHIFTS = 5

Key = str | bool | int | float | None


class Group(BaseModel):
    group: Key
    """The value of the column `by`; null where it is missing, and for the whole table."""
    rows: int
    """Those with a value in some feature."""
    shares: list[float]
    """Of the rows, in each cluster."""
    mean_distance: float | None
    anomaly_rate: float | None
    drift: float | None
    """From 0 to 1: the share of the rows that lie elsewhere on the map, or further from it, than training rows do."""
    shifts: list[Trait]
    """The features whose means have moved most."""
    hits: list[int]
    """For each unit."""
    anomalies: list[int] | None
    """For each unit."""


class TableSummary(BaseModel):
    by: str | None
    groups: list[Group]
    """In order of their values. Without `by`, the one group is the whole table."""
    overall: Group
    notes: list[str]


def summarise(
    model: Model,
    tables: Tables,
    by: str | None = None,
    clustering: Clustering | str | None = None,
    false_alarm_rate: float = FALSE_ALARM_RATE,
) -> TableSummary:
    """Each group's shares, anomalies and drift. `tables` is a table, or an iterable of its consecutive parts."""
    model = model_of(model)
    most = min(MAX_GROUPS, _MOST_COUNTS // max(model.map.units, model.encoding.width))
    groups = Groups(most, f"Column {by!r} has more than {most:,} values. Give by a coarser column, such as a day.")
    group_totals, notes = _GroupTotals(model, model.find_clustering(clustering).k), dict[str, None]()
    for chunk in scan(model, tables, clustering, false_alarm_rate):
        places = groups.of([] if by is None else [plain(column_of(chunk.table, by, "by"), by)], len(chunk.table))
        group_totals.add(len(groups.places), places, chunk)
        notes |= dict.fromkeys(chunk.placement.notes)
    *found, overall = group_totals.groups([*(key[0] if key else None for key in groups.places), None])
    found = [found[at] for at in groups.in_order().values()]
    return TableSummary(by=by, groups=found, overall=overall, notes=list(notes)[:20])


class _GroupTotals:
    def __init__(self, model: Model, k: int) -> None:
        self._model, self._has_flags = model, False
        widths = dict.fromkeys(("hits", "anomalies", "units"), model.map.units) | {"clusters": k}
        widths |= dict.fromkeys(("distance", "far", "flagged"), 1)
        widths |= dict.fromkeys(("sums", "counts"), model.encoding.width)
        self._sums = {name: np.zeros((0, width)) for name, width in widths.items()}

    def add(self, count: int, groups: Ints, chunk: PlacedRows) -> None:
        placement, weights = chunk.placement, chunk.weights
        results = self._model.anomaly.predict(placement)
        p_values, flags = results["p_value"], results["is_anomaly"]
        self._has_flags, flagged = not np.ma.isMaskedArray(flags), np.ma.filled(flags, False)
        sums, counts, _ = totals(placement.matrix, groups, count, weights=weights)
        more: dict[str, np.ndarray] = {"sums": sums, "counts": np.broadcast_to(counts, sums.shape)}
        units, nowhere = placement.match.units, np.zeros_like(groups)
        for name, places, amounts in [
            ("hits", units, None),
            ("anomalies", units, flagged),
            ("units", units, weights),
            ("clusters", chunk.clusters, weights),
            ("distance", nowhere, weights * np.sqrt(placement.match.squared)),
            ("far", nowhere, weights * (p_values <= _FAR)),
            ("flagged", nowhere, weights * flagged),
        ]:
            width = self._sums[name].shape[1]
            more[name] = np.bincount(groups * width + places, amounts, count * width).reshape(count, width)
        self._sums = {name: grown(so_far, *more[name].shape) + more[name] for name, so_far in self._sums.items()}

    def groups(self, keys: list[Key]) -> list[Group]:
        """Each group, and then all of them together."""
        sums = {name: np.vstack([each, each.sum(0)]) for name, each in self._sums.items()}
        rows, weights = sums["hits"].sum(1, keepdims=True), sums["units"].sum(1, keepdims=True)
        means = {name: each / np.where(weights > 0, weights, 1) for name, each in sums.items()}
        shifts = traits(self._model, sums["sums"] / np.where(sums["counts"] > 0, sums["counts"], np.nan), _MOST_SHIFTS)
        drifts = _drifts(self._model, means["units"] * rows, means["far"] * rows)
        return [
            Group(
                group=key,
                rows=rows[at, 0],
                shares=means["clusters"][at].tolist(),
                mean_distance=means["distance"][at, 0] if weights[at] else None,
                anomaly_rate=means["flagged"][at, 0] if weights[at] and self._has_flags else None,
                drift=drifts[at] if weights[at] and self._model.hits.any() else None,
                shifts=shifts[at],
                hits=sums["hits"][at].astype(int).tolist(),
                anomalies=sums["anomalies"][at].astype(int).tolist() if self._has_flags else None,
            )
            for at, key in enumerate(keys)
        ]


def _drifts(model: Model, hits: Floats, far: Floats) -> Floats:
    """The largest change: in how rows spread over the map's regions or clusters, or in how many are far from it."""
    trained = model.unit_stats.weights
    count = int(np.clip(trained.sum() // _ROWS_PER_REGION, 2, _MOST_REGIONS))
    regions = model.unit_stats.extend_groups(kmeans(*model.unit_stats.occupied, count, np.random.default_rng(0)).labels)

    def drift_among(parts: Ints) -> Floats:
        spread = np.array([np.bincount(parts, each) for each in hits], np.float64)
        return _excess_variation(spread, np.bincount(parts, trained) / float(trained.sum()), float(trained.sum()))

    # Among a few clusters, less has to be allowed for sampling noise.
    drifts = np.maximum(drift_among(regions), drift_among(model.clustering.units))
    if not (known := model.anomaly.calibration.rows):
        return drifts
    rows = hits.sum(1, keepdims=True)
    far = np.maximum(far, _FAR * rows)
    further = _excess_variation(np.hstack([far, rows - far]), np.array([_FAR, 1 - _FAR]), known)
    return np.maximum(drifts, further / (1 - _FAR)).clip(0, 1)


def _excess_variation(counts: Floats, expected: Floats, known: float) -> Floats:
    """The total variation from shares that were measured on `known` rows, less what sampling noise alone would give."""
    rows = np.maximum(counts.sum(1), 1)
    variation = np.abs(counts / rows[:, None] - expected).sum(1) / 2
    deviations = np.sqrt(expected * (1 - expected) * (1 / rows[:, None] + 1 / known))
    noise = np.minimum(deviations / np.sqrt(2 * np.pi), expected * (1 - expected)).sum(1)
    noise = np.minimum(noise + 0.6 * np.linalg.norm(deviations, axis=1), 0.99)  # its mean and two deviations
    return ((variation - noise) / (1 - noise)).clip(0)
