"""The trained members of an ensemble: their fusion, and the measures that it is compared with."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

from somfuse._util import threads
from somfuse._util.progress import Progress
from somfuse.evaluation import metrics
from somfuse.evaluation.metrics import Measures, Split
from somfuse.fusion.base import Fusion
from somfuse.maps.map import Map
from somfuse.model import Usage
from somfuse.training.bagging import Bagging
from somfuse.training.suppression import Suppressor


class Measured(NamedTuple):
    map: Map
    usage: Usage
    measures: list[Measures]
    """On each split."""


@dataclass(frozen=True)
class Ensemble:
    """Every map that it gives has had its small counts suppressed."""

    bagging: Bagging
    members: Sequence[Map]
    splits: Sequence[Split]
    suppressor: Suppressor
    check_cancelled: Progress

    def fuse(self, fusion: Fusion, progress: Progress) -> Map:
        """A fusion that only combines codebooks is given the members as they will be stored."""
        if len(self.members) > 1 and fusion.fits_rows:
            return self._suppress(self.bagging.fuse(self.members, fusion, progress), self.splits[0])
        members = threads.each(lambda member: self._suppress(member, self._member_splits[0]), self.members)
        return self.bagging.fuse(members, fusion, progress) if len(members) > 1 else members[0]

    def measure(self) -> tuple[list[Measured], Measured]:
        """The members, and a single map of all the rows."""
        splits = self._member_splits
        members = threads.each(lambda member: self._measure(member, splits), self.members)
        if len(members) == 1:
            return members, members[0]
        return members, self._measure(self.bagging.single(self.check_cancelled), self.splits)

    @property
    def _member_splits(self) -> Sequence[Split]:
        return [split.thinned for split in self.splits] if self.bagging.guides else self.splits

    def _measure(self, map: Map, splits: Sequence[Split]) -> Measured:
        map, train = self._suppress(map, splits[0]), splits[0]
        return Measured(map, Usage(*metrics.usage(map, train.match(map), train.weights)), metrics.measure(map, splits))

    def _suppress(self, map: Map, train: Split) -> Map:
        self.check_cancelled(0)
        return self.suppressor.apply(map, train.match(map).units)
