"""From a table and a spec to a model: roles, split, encoding, members, fusion, measures and heads."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import count

import numpy as np
import pyarrow as pa

from somfuse._util import threads
from somfuse._util.estimators import model_of
from somfuse._util.progress import Progress, monotonic, stage, unwatched
from somfuse.clustering.clusters import AUTO, SUGGESTED, Clustering
from somfuse.clustering.totals import Chunk
from somfuse.evaluation import metrics
from somfuse.evaluation.metrics import Comparison, Split
from somfuse.evaluation.verdict import judge_clusters, verdict
from somfuse.maps.map import Map
from somfuse.maps.unit_stats import UnitStats
from somfuse.model import Metrics, Model
from somfuse.prediction import HEADS
from somfuse.prediction.base import Head, LabelledRows, Learning, Training
from somfuse.schema import roles, values
from somfuse.spec import Spec
from somfuse.training.bagging import Bagging
from somfuse.training.clusters import FoundClusters
from somfuse.training.ensemble import fuse_and_measure
from somfuse.training.passive import fill_unit_means
from somfuse.training.splits import TrainingData, held_out_rows, split_table
from somfuse.training.streaming import Source, Table, open_source
from somfuse.training.tally import Tally
from somfuse.training.timeline import Timeline, assign_roles
from somfuse.training.warm_start import match_vectors, warm_start_spec

_MEMBERS_SHARE = 0.3
_SAMPLED = (
    "The map and the borders of its clusters were fitted to a random {:,} of the {:,} rows. "
    "Hits, unit means, the clusters' sizes and profiles, and the predictions use them all."
)


@dataclass(frozen=True)
class Plan:
    """A training, ready to run. Any process that prepares the same table and spec trains the same members."""

    spec: Spec
    data: TrainingData
    bagging: Bagging
    parent: Model | None
    notes: tuple[str, ...]
    doubtful: list[str]
    """The features that may be clocks or samples."""
    rest: Callable[[list[str]], Iterable[LabelledRows]]
    """The rows of a long table that its sample, `data`, left out. It adds its notes to the list."""

    @property
    def size(self) -> int:
        return self.spec.ensemble.size

    def member(self, index: int, progress: Progress = unwatched) -> Map:
        return self.bagging.single(progress) if self.size == 1 else self.bagging.member(index, progress)

    @threads.serial_blas()
    def finish(self, members: Sequence[Map], progress: Progress = unwatched) -> Model:
        splits, steady = self.data.splits(), monotonic(progress)
        fused, measured, single = fuse_and_measure(
            self.bagging, members, self.spec.fusion, self.data.train.rows, splits, stage(steady, 0, 0.5)
        )
        model, fitted = self._fit_model(fused, splits, steady)
        steady(0.9)
        maps, usage, measures = zip(*measured, strict=True)
        model = replace(model, members=tuple(map(self._fill_passive, maps)), member_usage=usage)
        compared = metrics.compare(
            metrics.measure(model.map, splits), measures, single.measures, splits, self.bagging.describe_guides()
        )
        judged, heads = threads.both(
            partial(self._judge, model, splits, compared),
            partial(threads.each, lambda head: head.finish(model) if isinstance(head, Learning) else head, fitted),
        )
        predictions = {head.name: dict(head.measures) for head in heads if head.measures}
        found = Metrics(compared[0], compared[1] if self.data.holdout else None, judged, predictions)
        return replace(model, heads={head.name: head for head in heads}, metrics=found)

    def _fit_model(self, fused: Map, splits: list[Split], progress: Progress) -> tuple[Model, list[Head | Learning]]:
        """The clusters and the heads are fitted to the sample. One pass then gives them the other rows."""
        data, tally, notes = self.data, Tally(fused), list(self.notes)
        bmus = [tally.add(data.train.rows, data.train.weights), *(fused.bmus(held.rows) for held in data.parts[1:])]
        model = Model(
            encoding=data.encoding,
            map=fused,
            unit_stats=UnitStats.of(fused, tally.totals),
            topographic_error=tally.topographic_error,
            clustering=Clustering(np.zeros(fused.units, np.int64), (None,)),
            spec=self.spec,
        )
        progress(0.6)
        training = Training(data, bmus[0], splits, self.spec.seed)
        found, fitted = threads.both(
            partial(FoundClusters.of, data, np.concatenate(bmus), model, self.spec.seed, self.parent),
            partial(threads.each, lambda head: head.fit(model, training), HEADS.values()),
        )

        def chunks() -> Iterator[Chunk]:
            for part, its_bmus in zip(data.parts, bmus, strict=True):
                yield Chunk(part.rows, part.labels, part.weights, its_bmus)
            for part in threads.prefetch(self.rest(notes)):
                progress(0.9 - 0.3 * len(bmus[0]) / tally.totals.hits.sum())
                its_bmus = tally.add(part.rows, part.weights)
                for head in fitted:
                    if isinstance(head, Learning):
                        head.add(part)
                yield Chunk(part.rows, part.labels, part.weights, its_bmus)

        clusterings = found.count_rows(fused, chunks(), len(data.classes))
        clustering = clusterings.pop(AUTO)
        fused, sums = fill_unit_means(fused, tally.totals, data.encoding)
        stats = UnitStats.of(fused, sums, tally.weighted_hits).suppress_small_counts(fused, clustering.units)
        model = replace(
            model,
            map=fused,
            unit_stats=stats,
            topographic_error=tally.topographic_error,
            clustering=clustering,
            variances=stats.variances(data.train.rows, bmus[0]),
            notes=tuple(dict.fromkeys(notes)),
            clusterings=clusterings,
            default=self.parent.default if self.parent else SUGGESTED,
            microclusters=found.microclusters,
        )
        return model, [head for head in fitted if head]

    def _judge(self, model: Model, splits: list[Split], compared: list[Comparison]) -> str:
        spans = [model.encoding.span(name) for name in model.encoding.features]
        auto, suggested = model.clustering, model.clusterings[SUGGESTED]
        slices = judge_clusters(auto.k, 0 if np.array_equal(auto.units, suggested.units) else suggested.k)
        return verdict(model.map, splits, compared, spans, self.doubtful, slices)

    def _fill_passive(self, member: Map) -> Map:
        if not self.data.encoding.passive:
            return member
        (tally := Tally(member)).add(self.data.train.rows, self.data.train.weights)
        return fill_unit_means(member, tally.totals, self.data.encoding)[0]


def fit(table: Table, spec: Spec | None = None, parent: Model | None = None, progress: Progress = unwatched) -> Model:
    """Trains a model on a data frame, a file or a stream of batches.

    With a `parent`, it keeps that one's encoding, picture and cluster numbers.
    """
    with open_source(table) as source:
        plan, started = prepare(source, spec or Spec(), model_of(parent)), count()

        def member(index: int) -> Map:
            done = _MEMBERS_SHARE * next(started) / plan.size
            return plan.member(index, lambda _: progress(done))

        return plan.finish(threads.each(member, range(plan.size)), stage(progress, _MEMBERS_SHARE, 1))


def prepare(source: Source, spec: Spec, parent: Model | None = None) -> Plan:
    source = match_vectors(source, parent)
    spec, head = check(spec, source.schema, source.rows, parent), source.head()
    table, picks = source.sample(head, spec)
    columns, notes = (spec.columns, []) if parent else assign_roles(table, spec, head)
    held_out = held_out_rows(len(table), spec.holdout, spec.seed, Timeline.of(table, columns, spec.preprocess))
    preprocess, doubts = (spec.preprocess, []) if parent else values.propose(table, columns, spec.preprocess)
    data = split_table(table, columns, preprocess, held_out, parent.encoding if parent else None, True, picks)
    doubtful = roles.find_doubtful(table, columns)
    del table, head
    pa.default_memory_pool().release_unused()  # Arrow would keep the room that they took, which NumPy cannot use
    start, guides = parent.map if parent else None, spec.ensemble.size > 1 and spec.fusion.needs_only_guides(spec.map)
    bagging = Bagging(data.train.rows, spec.map, spec.seed, data.dimension_weights, start, data.train.weights, guides)
    resolved = {"columns": columns, "preprocess": data.encoding.preprocess, "map": bagging.algorithm}
    options = {name: getattr(spec, name) for name in Spec.model_fields} | resolved
    notes += [*doubts, *data.notes, *([] if picks is None else [_SAMPLED.format(len(picks), source.rows)])]
    rest = partial(source.rest, picks, data, columns)
    return Plan(Spec(**options), data, bagging, parent, tuple(notes), doubtful, rest)


def check(spec: Spec, schema: pa.Schema, rows: int, parent: Model | None = None) -> Spec:
    """Refuses all that can be refused without a look at the values. Gives the spec with what it takes from a parent."""
    if parent:
        spec = warm_start_spec(spec, parent, schema)
    roles.check(schema, rows, spec.columns, spec.preprocess)
    return spec
