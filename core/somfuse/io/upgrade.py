"""A record of format 2 as one of today's format. Imports and the database migration both come through here."""

import numpy as np
import scipy

from somfuse.io.records import Record

_NEAREST, _NEIGHBOURS = 2**30, 8


def from_format_2(old: Record) -> Record:
    """The map keeps its units, clusters and labels. Its scatter of training rows is dropped."""
    members = zip(old["members"], old["member_usage"], strict=True)
    return {
        "encoding": _encoding(old["encoding"]),
        "map": _map(old["map"]),
        "units": {
            "hits": old["cells"]["hits"],
            "means": old["cells"]["means"],
            "suppressed": old["cells"]["is_veiled"],
        },
        "topographic_error": old["topographic_error"],
        "variances": old["scatter"] and old["scatter"]["variances"],
        "members": [{"map": _map(member), **usage} for member, usage in members],
        "clustering": old["clustering"],
        "clusterings": [{"name": name, **clustering} for name, clustering in old["clusterings"].items()],
        "default": "auto",
        "heads": {
            "label": old["labels"] and _labels(old),
            "anomaly": old["calibration"] and _anomaly(old),
        },
        "spec": old["spec"],
        "metrics": old["metrics"],
        "notes": old["notes"],
    }


def _encoding(old: Record) -> Record:
    return old | {"columns": [_column(column) for column in old["columns"]]}


def _column(old: Record) -> Record:
    kept = {key: old[key] for key in ("kind", "name", "weight", "scale")} | {"tick_box": False}
    if old["kind"] == "category":
        return kept | {"levels": old["levels"], "counts": old["counts"], "new_level_rate": 1.0}
    codes, is_time = old["gap_codes"], old["is_time"]
    return kept | {"centre": old["centre"], "transform": old["transform"], "missing_codes": codes, "time": is_time}


def _map(old: Record) -> Record:
    topology = {"graph" if "edges" in old["topology"] else "lattice": old["topology"]}
    return {"codebook": old["codebook"], "bmu_by": old["winner"], "weights": old["dimension_weights"]} | topology


def _labels(old: Record) -> Record:
    """The fused map and each voter become a nearest-centre member, whose shares carry its part of the vote."""
    labels, dimensions = old["labels"], _active_dimensions(old)
    voters = list(zip([old["map"], *old["members"]], [labels["shares"], *labels["member_shares"]], strict=False))
    vote_weights = [labels["say"], *[(1 - labels["say"]) / max(len(voters) - 1, 1)] * (len(voters) - 1)]
    codebooks, basis = [map["codebook"][:, dimensions] for map, _ in voters], None
    if old["map"]["winner"] == "activation":  # in components, a missing value counts as 0, as it does in w·x
        basis = np.linalg.qr(np.vstack(codebooks).T)[0]
        codebooks = [codebook @ basis for codebook in codebooks]
    members = []
    for codebook, (_, shares), weight in zip(codebooks, voters, vote_weights, strict=True):
        norms = np.square(codebook).sum(1) * (basis is not None)
        members.append(_nearest_centre(codebook, shares * weight * len(voters), offsets=norms.max() - norms))
    costs = {"scores": np.empty(0), "counts": np.empty(0)}
    classifier = _models(dimensions, members, basis) | {"costs": costs, "sharpness": 1.0, "floor": 0.0}
    return {"classes": labels["classes"], "shares": labels["shares"], "classifier": classifier}


def _anomaly(old: Record) -> Record:
    """One nearest-centre member of the unit means. A small unit is as remote as the rows that are nearest to it."""
    hits, means, dimensions = old["cells"]["hits"], old["cells"]["means"], _active_dimensions(old)
    change_cost = hits.sum() * (means[hits > 0].var(0, np.float64).max() or 1.0)
    kept = hits >= (min(2, hits.max()) if old["cells"]["is_veiled"] else 1)
    means, hits, remoteness = means[kept], hits[kept], np.zeros(kept.sum())
    small = hits < _NEIGHBOURS
    apart, around = scipy.spatial.KDTree(means).query(means[small], range(1, min(_NEIGHBOURS, len(means)) + 1))
    taken = np.diff(hits[around].cumsum(1).clip(max=_NEIGHBOURS), axis=1, prepend=0)
    remoteness[small] = (taken * apart).sum(1) / taken.sum(1)
    member = _nearest_centre(means[:, dimensions], means[:, :0], intercepts=remoteness**2)
    if (weights := old["map"]["dimension_weights"]) is not None:
        member["weights"] = weights[dimensions].astype(np.float32)
    # A little higher, so that a score that was equal to one of them does not exceed it in single precision.
    scores = old["calibration"]["scores"] * (1 + 2e-7) + 1e-14
    bounds = np.array([means.min(0), means.max(0)])
    return {
        "density": _models(dimensions, [member]) | {"bounds": bounds, "median_cost": 1.0},
        "calibration": {"scores": scores, "counts": np.ones(len(scores))},
        "change_cost": float(change_cost),
    }


def _active_dimensions(old: Record) -> np.ndarray:
    columns = old["encoding"]["columns"]
    widths = [min(len(column["levels"]), 64) if column["kind"] == "category" else 1 for column in columns]
    active = np.repeat([column["weight"] > 1e-12 for column in columns], widths)
    return np.flatnonzero(active | ~active.any())


def _models(dimensions: np.ndarray, members: list[Record], basis: np.ndarray | None = None) -> Record:
    ones = np.ones(len(dimensions), np.float32)
    basis = ones[:, None][:, :0] if basis is None else basis
    scaling = {"dimensions": dimensions, "centre": 0 * ones, "scales": ones}
    components = {"basis": np.ascontiguousarray(basis), "noise": np.full(basis.shape[1], 1e12, np.float32)}
    return {"coordinates": scaling | components, "members": members}


def _nearest_centre(
    centres: np.ndarray, shares: np.ndarray, offsets: np.ndarray | float = 0, intercepts: np.ndarray | float = 0
) -> Record:
    ones, terms = np.ones(centres.shape[1], np.float32), np.zeros((len(centres), 4), np.float32)
    terms[:, 0], terms[:, 1], terms[:, 3] = offsets, 1, intercepts
    regions = {"means": np.ascontiguousarray(centres), "whiteners": terms[:, :0], "terms": terms, "power": _NEAREST}
    cells = {"cells": np.array(np.nonzero(shares)), "shares": shares[shares != 0].astype(np.float32)}
    return {"columns": np.arange(len(ones)), "scales": ones, "weights": ones} | regions | cells
