"""The borders between clusters, which decide each row's cluster from the row itself."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np
from pydantic import NonNegativeFloat

from somfuse._util import threads
from somfuse._util.arrays import Floats, Floats32, Ints
from somfuse._util.limits import MAX_CLUSTERS, MAX_MEMBERS, MAX_UNITS
from somfuse.clustering.space import Space
from somfuse.io.records import Reader, Record
from somfuse.kernels.search import Search

MOST_SPLITS = 100
FIRST_SETS, CLEAR_VOTE = 3, 2.625
"""A row to which the first sets give so many votes for one part is far from a border, and needs no more."""
_ROWS_AT_ONCE = 8192


class Assignment(NamedTuple):
    clusters: Ints
    probabilities: Floats
    """Of the cluster that each row was given."""


@dataclass(frozen=True, eq=False)
class Rule:
    """Sets of prototypes. In each set, the one nearest to a row shares its vote among `k` parts."""

    space: Space
    prototypes: tuple[Floats32, ...]
    shares: tuple[Floats32, ...]
    """For each set, prototypes × parts."""
    variance: float = 0.0
    """If given, the parts are round Gaussians about one set of centres, and a vote is the posterior probability."""

    @property
    def k(self) -> int:
        return self.shares[0].shape[1]

    def vote(self, points: Floats32) -> Floats:
        """Points × parts, adding up to 1. The points are in this rule's space."""
        if self.variance:
            centres, present = self.prototypes[0].astype(np.float64), ~np.isnan(points)
            scores = centres @ np.where(present, points, 0).T - centres**2 @ present.T / 2
            votes = np.exp((scores - scores.max(0)) / self.variance).T
        else:
            votes = self._add_votes(points, slice(FIRST_SETS))
            if len(self.shares) > FIRST_SETS and len(unclear := np.flatnonzero(votes.max(1) < CLEAR_VOTE)):
                votes[unclear] += self._add_votes(points[unclear], slice(FIRST_SETS, None))
        return votes / np.maximum(votes @ np.ones((self.k, 1)), 1e-300)

    def _add_votes(self, points: Floats32, sets: slice) -> Floats:
        votes = np.zeros((len(points), self.k))
        for shares, search in zip(self.shares[sets], self._searches[sets], strict=True):
            votes += shares.take(search.bmus(points), 0)
        return votes

    @cached_property
    def _searches(self) -> list[Search]:
        return [Search(prototypes) for prototypes in self.prototypes]

    def store(self) -> Record:
        sets = [
            {"prototypes": each, "shares": shares} for each, shares in zip(self.prototypes, self.shares, strict=True)
        ]
        return {"space": self.space.store(), "sets": sets, "variance": self.variance}

    @classmethod
    def load(cls, record: Reader, width: int) -> Self:
        space, sets = Space.load(record.child("space"), width), record.children("sets", MAX_MEMBERS)
        prototypes = tuple(each.array("prototypes", np.float32, [None, space.width]) for each in sets)
        record.require(sets and all(0 < len(each) <= MAX_UNITS for each in prototypes), "sets must hold prototypes")
        k = sets[0].array("shares", np.float32, [None, None]).shape[1]
        record.require(0 < k <= MAX_CLUSTERS, f"sets must have from 1 to {MAX_CLUSTERS:,} parts")
        shares = [
            at.array("shares", np.float32, [len(each), k], 0, 1) for at, each in zip(sets, prototypes, strict=True)
        ]
        variance = record.value("variance", NonNegativeFloat)
        record.require(
            not variance or np.array_equal(np.vstack(shares), np.eye(k)), "variance needs one set of centres"
        )
        return cls(space, prototypes, tuple(shares), variance)


class BorderSplit(NamedTuple):
    parents: Ints
    """The nodes whose rows the rule divides."""
    rule: Rule
    method: str
    """The clusterer that made the rule."""


@dataclass(frozen=True, eq=False)
class Borders:
    """A tree. Every row starts at node 0, and each split adds a node for each part of its rule."""

    splits: tuple[BorderSplit, ...]
    clusters: Ints
    """The cluster of each node, or -1 once it has been split. Merged clusters have several nodes."""

    @classmethod
    def whole(cls) -> Self:
        return cls((), np.zeros(1, np.int64))

    @classmethod
    def of_units(cls, prototypes: Floats32, units: Ints, k: int, method: str) -> Self:
        """A row takes the cluster of the nearest unit."""
        rule = Rule(
            Space(np.ones(prototypes.shape[1], np.float32)), (prototypes,), (np.eye(k, dtype=np.float32)[units],)
        )
        return cls.whole().split(0, rule, method, np.arange(k))

    def split(self, cluster: int, rule: Rule, method: str, numbers: Ints) -> Self:
        """With that cluster divided by the rule, whose parts get these `numbers`."""
        parents = self.clusters == cluster
        clusters = np.append(np.where(parents, -1, self.clusters), numbers)
        return type(self)((*self.splits, BorderSplit(np.flatnonzero(parents), rule, method)), clusters)

    def renumber(self, numbers: Ints) -> Self:
        return replace(self, clusters=np.append(numbers, -1)[self.clusters])

    def assign(self, rows: Floats32) -> Assignment:
        """Rows in model space, by the values that they have."""
        parts = threads.each(
            lambda part: self._assign(rows[part]), threads.slices(len(rows), _ROWS_AT_ONCE) or [slice(0)]
        )
        return parts[0] if len(parts) == 1 else Assignment(*map(np.concatenate, zip(*parts, strict=True)))

    def _assign(self, rows: Floats32) -> Assignment:
        nodes, chances, first = np.zeros(len(rows), np.int64), np.ones((len(self.clusters), len(rows))), 1
        for parents, rule, _ in self.splits:
            votes = rule.vote(rule.space.transform(rows))
            nodes = np.where((nodes == parents[:, None]).any(0), first + votes.argmax(1), nodes)
            chances[first : first + rule.k] = chances[parents].sum(0) * votes.T
            first += rule.k
        clusters = self.clusters[nodes]
        return Assignment(clusters, np.minimum((chances * (self.clusters[:, None] == clusters)).sum(0), 1))

    def store(self) -> Record:
        splits = [{"parents": parents, "method": method, **rule.store()} for parents, rule, method in self.splits]
        return {"splits": splits, "clusters": self.clusters}

    @classmethod
    def load(cls, record: Reader, width: int, k: int) -> Self:
        splits, is_leaf = [], np.ones(1, bool)
        for split in record.children("splits", MOST_SPLITS):
            parents, rule = split.array("parents", np.int64, [None], 0, len(is_leaf) - 1), Rule.load(split, width)
            splits.append(BorderSplit(parents, rule, split.value("method", str)))
            is_leaf[parents] = False
            is_leaf = np.append(is_leaf, np.ones(rule.k, bool))
        clusters = record.array("clusters", np.int64, [len(is_leaf)], -1, k - 1)
        record.require(
            np.array_equal(clusters >= 0, is_leaf), "clusters must give a cluster to each node that is not split"
        )
        return cls(tuple(splits), clusters)
