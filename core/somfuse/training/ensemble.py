"""The trained members of an ensemble: their fusion, and the measures that it is compared with."""

from collections.abc import Sequence
from functools import partial
from typing import NamedTuple

from somfuse._util import threads
from somfuse._util.arrays import Floats32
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


def fuse_and_measure(
    bagging: Bagging, trained: Sequence[Map], fusion: Fusion, rows: Floats32, splits: list[Split], progress: Progress
) -> tuple[Map, list[Measured], Measured]:
    """The fused map, the members and a single map, each with its small counts among the training `rows` suppressed."""
    suppressor = Suppressor(rows)
    members_splits = [split.thinned for split in splits] if bagging.guides else splits

    def suppress(map: Map, train: Split) -> Map:
        progress(0)
        return suppressor.apply(map, train.match(map).units)

    def measure(map: Map, splits: list[Split]) -> Measured:
        progress(0)
        usage = Usage(*metrics.usage(map, splits[0].match(map), splits[0].weights))
        return Measured(map, usage, metrics.measure(map, splits))

    members = threads.each(partial(suppress, train=members_splits[0]), trained)
    if len(members) == 1:
        only = measure(members[0], splits)
        return only.map, [only], only

    def fuse() -> Map:
        """A fusion that only combines codebooks is given the members as they will be stored."""
        if fusion.fits_rows:
            return suppress(bagging.fuse(trained, fusion, progress), splits[0])
        return bagging.fuse(members, fusion, progress)

    def measure_rivals() -> tuple[list[Measured], Measured]:
        measured = threads.each(partial(measure, splits=members_splits), members)
        return measured, measure(suppress(bagging.single(lambda _: progress(0)), splits[0]), splits)

    # Side by side, because a fusion has long stretches that use one thread.
    fused, rivals = threads.both(fuse, measure_rivals)
    return fused, *rivals
