"""One clustering from those of all the divisions: k-means on their votes (Topchy, Jain and Punch 2005)."""

from collections.abc import Sequence

import numpy as np
import scipy

from somfuse._util.arrays import Floats, Floats32, Ints, distinct_rows
from somfuse.clustering.borders import Rule
from somfuse.clustering.microclusters import Microclusters

_STEPS = 20
_BOOSTS, _BOOST = 8, 1.5  # for a small cluster that the divisions place differently, until it wins some rows
_GRAIN = 256  # shares are multiples of a power of two, so their sums are exact and every runtime breaks a tie alike


def consensus(data: Microclusters, partitions: Sequence[Ints]) -> Rule:
    """`partitions` has the cluster of each micro-cluster, for each division."""
    k = int(max(labels.max() for labels in partitions)) + 1
    ballots = np.column_stack([labels[homes] for labels, homes in zip(partitions, data.homes, strict=True)])
    firsts, places = distinct_rows(ballots)
    distinct = ballots[firsts]
    weights, (count, each) = np.bincount(places, data.weights), distinct.shape
    slots = distinct + k * np.arange(each)  # a column for each cluster of each division
    votes = scipy.sparse.csr_array((np.ones(slots.size), slots.ravel(), np.arange(count + 1) * each), (count, each * k))

    def settle(labels: Ints) -> tuple[float, Floats]:
        """Lloyd's algorithm on the sparse votes: its score, and how the divisions' clusters overlap its own."""
        for _ in range(_STEPS):
            overlaps = np.bincount((slots * k + labels[:, None]).ravel(), weights.repeat(each), each * k * k).reshape(
                -1, k
            )
            centres = overlaps / (np.bincount(labels, weights, k) + 1e-300)
            scores = votes @ centres - (centres**2).sum(0) / 2
            if np.array_equal(labels, labels := scores.argmax(1)):
                break
        return weights @ scores.max(1), overlaps.astype(float)

    runs = [settle(start) for start in distinct.T]
    best = max(range(each), key=lambda at: (partitions[at].max(), runs[at][0]))
    # Each vote for a division's cluster is shared among the agreed clusters, as that cluster's rows are.
    overlaps = runs[best][1]
    shares = votes @ (overlaps / (overlaps.sum(1, keepdims=True) + 1e-300)) / each
    for _ in range(_BOOSTS):
        rule = _rule(data, (np.round(shares * _GRAIN) / _GRAIN).astype(np.float32)[places])
        outvoted = np.bincount(rule.vote(data.points).argmax(1), minlength=k) < len(partitions) / 2
        if not outvoted.any():
            return rule
        shares[:, outvoted] *= _BOOST
        shares /= shares.sum(1, keepdims=True)
    return Rule(data.space, (data.divisions[best].means,), (np.eye(k, dtype=np.float32)[partitions[best]],))


def _rule(data: Microclusters, shares: Floats32) -> Rule:
    means = tuple(division.means for division in data.divisions)
    return Rule(data.space, means, tuple(np.split(shares, np.cumsum([len(each) for each in means[:-1]], dtype=int))))
