"""Clusterings as users choose, edit, name and read them."""

from collections.abc import Iterator
from dataclasses import replace
from typing import TYPE_CHECKING, Annotated, Any, Literal, Self

import numpy as np
from pydantic import BaseModel, Field, StrictBool, StrictInt, model_validator

from somfuse._util.estimators import model_of
from somfuse._util.limits import MAX_CLUSTERS, MAX_UNITS
from somfuse._util.options import Options
from somfuse.clustering import CLUSTERERS, DEFAULT, clusters
from somfuse.clustering.borders import MOST_SPLITS
from somfuse.clustering.clusters import Clustering
from somfuse.clustering.microclusters import FEWEST_ROWS
from somfuse.clustering.stability import stability
from somfuse.clustering.totals import Chunk, ClusterTotals
from somfuse.errors import InputError
from somfuse.model import Model
from somfuse.reports.profiles import Trait, profiles, unit_totals
from somfuse.reports.scanning import Tables, labels_of, scan

if TYPE_CHECKING:
    Method = str
else:
    Method = Literal[tuple(CLUSTERERS)]
Number = Annotated[StrictInt, Field(ge=0, lt=MAX_UNITS)]
Name = Annotated[str, Field(min_length=1, max_length=200, pattern=r"^[^\x00-\x1f]*$")]


class Choice(Options):
    """Give at most one of `k`, `units`, `merge` and `split`. With none, the present clusters stay."""

    k: Annotated[StrictInt, Field(ge=1, le=MAX_CLUSTERS)] | None = None
    """How many clusters to find."""
    method: Method | None = None
    """The clusterer for `k` or `split`. By default it is `graph`."""
    units: list[Number] | None = None
    """The cluster of each unit. Clusters are numbered afresh from the largest, and their names go with them."""
    source: Name | None = Field(None, alias="from")
    """The clustering to start from. By default it is the one that is being replaced, or else `auto`."""
    merge: list[Annotated[list[Number], Field(min_length=2)]] | None = Field(None, min_length=1)
    """Groups of clusters to join. Each takes the place of its lowest number, and higher numbers close up."""
    split: Number | None = None
    """A cluster to divide in two. The larger part keeps its number and name, and the other gets the next number."""
    names: list[Name | None] | dict[Annotated[int, Field(ge=0)], Name | None] | None = None
    """A name for each cluster in order, or for some of them by number. The others keep theirs, unless `k` is given
    or `units` holds other numbers than before."""
    default: StrictBool | None = None
    """Whether the service uses this clustering wherever `clustering` is left out."""

    @model_validator(mode="after")
    def _one_way(self) -> Self:
        ways = [name for name in ("k", "units", "merge", "split") if getattr(self, name) is not None]
        if len(ways) > 1:
            raise ValueError(f"give {ways[0]} or {ways[1]}, not both")
        if not self.model_dump(exclude_none=True):
            raise ValueError("give k, units, merge, split, from, names or default")
        if self.method and ways not in (["k"], ["split"]):
            raise ValueError("method goes with k or split")
        if self.source and self.k:
            raise ValueError("k starts afresh, so leave from out")
        return self


class ClusterProfile(BaseModel):
    id: int
    name: str | None
    rows: int
    share: float
    stability: float | None
    """The mean Jaccard overlap with its best match when the table is resampled and clustered again."""
    profile: list[Trait]
    """Its features and the label, starting with the one that most sets it apart."""
    traits: list[Trait]
    """The same, for describing this cluster alone: a category shows the level that stands out most in it."""


class Description(BaseModel):
    k: int
    units: list[int]
    estimated: bool
    """Whether sizes and profiles come from what the map stores, because the table was not at hand to be counted."""
    clusters: list[ClusterProfile]


def cluster(
    model: Model, table: Tables | None = None, start: Clustering | str | None = None, **choice: Any
) -> Clustering:
    """A new clustering, or an edit of `start`, with the options of `Choice`. `table` makes its sizes exact."""
    if "default" in choice:
        raise InputError("cluster leaves the model alone, so it takes no default. Pass its result as the clustering.")
    return choose(model, Choice(**choice), model_of(model).find_clustering(start), table)


def choose(model: Model, choice: Choice, current: Clustering | None = None, tables: Tables | None = None) -> Clustering:
    """A new clustering, or an edit of `current`, which is by default the one in `from`, or else `auto`.

    `tables` is the training table, or its parts. It makes sizes and profiles exact, and never moves a border.
    """
    model = model_of(model)
    start = current or model.find_clustering(choice.source or clusters.AUTO)
    if choice.units is not None:
        return _by_unit(model, choice, current or (start if choice.source else None), tables)
    if choice.k is not None:
        found = _afresh(model, choice.k, choice.method or DEFAULT, tables)
    elif choice.merge is not None:
        found = _merge(model, start, choice.merge, tables)
    elif choice.split is not None:
        found = _split(model, start, choice.split, choice.method or DEFAULT, tables)
    else:
        found = start
    return replace(found, names=_names(choice, found.k, found.names))


def describe(model: Model, clustering: Clustering | str | None = None) -> Description:
    model = model_of(model)
    clustering = model.find_clustering(clustering)
    totals = totals_of(model, clustering)
    shares = totals.weights / totals.weights.sum() if totals.rows.any() else totals.rows
    described = [
        ClusterProfile(
            id=at,
            name=clustering.names[at],
            rows=round(totals.rows[at]),
            share=shares[at],
            stability=None if clustering.stability is None else clustering.stability[at],
            profile=profile,
            traits=traits,
        )
        for at, (profile, traits) in enumerate(zip(profiles(model, totals), profiles(model, totals, True), strict=True))
    ]
    units = clustering.units.tolist()
    return Description(k=clustering.k, units=units, estimated=clustering.is_estimated, clusters=described)


def _afresh(model: Model, k: int, method: str, tables: Tables | None) -> Clustering:
    data = model.cluster_data
    borders = clusters.divide(data, min(k, data.most_clusters), method)
    if (most := int(borders.clusters.max()) + 1) < k:
        raise InputError(f"k is {k}, but this map's rows can be divided into only {most} clusters. Ask for fewer.")
    found = _measure(model, clusters.with_borders(borders, model.unit_stats.means), tables)
    if k * FEWEST_ROWS > data.sampled and not totals_of(model, found).weights.all():
        raise InputError(f"k is {k}, but this map has too few rows to fill so many clusters. Ask for fewer.")
    found = found.largest_first(totals_of(model, found).weights)
    return replace(found, stability=_stability(model, found))


def _by_unit(model: Model, choice: Choice, current: Clustering | None, tables: Tables | None) -> Clustering:
    assert choice.units is not None
    if len(choice.units) != model.map.units:
        raise InputError(f"units has {len(choice.units):,} entries, but the map has {model.map.units:,} units.")
    given, units = np.unique(choice.units, return_inverse=True)
    if len(given) > MAX_CLUSTERS:
        raise InputError(f"units holds {len(given):,} clusters, but at most {MAX_CLUSTERS:,} are allowed.")
    kept = current.names if current and given.tolist() == list(range(current.k)) else ()
    names = _names(choice, max(given[-1] + 1, len(choice.names) if isinstance(choice.names, list) else 0), kept)
    if idle := [number for number, name in enumerate(names) if name and number not in given]:
        raise InputError(f"names has a name for cluster {idle[0]}, but units puts no unit in it.")
    found = _measure(model, Clustering(units, tuple(names[number] for number in given)), tables)
    found = found.largest_first(totals_of(model, found).weights)
    return replace(found, stability=_stability(model, found))


def _merge(model: Model, start: Clustering, groups: list[list[int]], tables: Tables | None) -> Clustering:
    listed, numbers = [number for group in groups for number in group], np.arange(start.k)
    _check_number("merge", max(listed), start.k)
    if len(set(listed)) < len(listed):
        raise InputError("merge names a cluster twice. Put all the clusters that are to be one in the same list.")
    for group in groups:
        numbers[group] = min(group)
    numbers = np.unique(numbers, return_inverse=True)[1]
    merged = start.renumber(numbers)
    merged = merged if tables is None else _measure(model, merged, tables)
    return _with_stability(model, merged, numbers[listed].tolist())


def _split(model: Model, start: Clustering, number: int, method: str, tables: Tables | None) -> Clustering:
    _check_number("split", number, start.k)
    if start.k == MAX_CLUSTERS or (start.borders and len(start.borders.splits) == MOST_SPLITS):
        raise InputError("This clustering has been split as often as it can be. Start a new one with k.")
    data, parts = model.cluster_data, np.array([number, start.k])
    inside = data.restrict(start.assign(data.rows, model.map.bmus(data.rows)).clusters == number)
    too_small = InputError(f"Cluster {number} has too few {'rows' if start.borders else 'units'} to be split.")
    if not inside or (rule := CLUSTERERS[method].fit(inside, 2)).k < 2:
        raise too_small
    halves = rule.vote(rule.space.transform(model.unit_stats.means)).argmax(1)
    units = np.where(start.units == number, parts[halves], start.units)
    borders = start.borders and start.borders.split(number, rule, method, parts)
    found = _measure(model, Clustering(units, (*start.names, None), borders), tables)
    assert found.totals
    if not found.totals.weights[parts].all():
        raise too_small
    sizes, before = found.totals.weights, totals_of(model, start)
    if found.is_estimated:  # the other clusters keep what is known of them
        totals = found.totals.mix(np.eye(found.k)[parts]).scale_to(before.rows[number], before.weights[number])
        lines = np.append(np.where(np.arange(start.k) == number, start.k, np.arange(start.k)), start.k + 1)
        found = replace(found, totals=ClusterTotals.stack([before, totals]).mix(np.eye(start.k + 2)[lines]))
    if sizes[start.k] > sizes[number]:
        numbers = np.arange(found.k)
        numbers[parts] = parts[::-1]
        found = replace(found.renumber(numbers), names=found.names)
    kept = None if start.stability is None else np.append(start.stability, 0)
    return _with_stability(model, replace(found, stability=kept), parts.tolist())


def _measure(model: Model, clustering: Clustering, tables: Tables | None) -> Clustering:
    """With its totals: counted in the tables, or else estimated from the micro-clusters or the units."""
    classes = len(model.labels.classes) if model.labels else 0
    if tables is not None:
        return clusters.count([clustering], model.map, _chunks(model, tables), classes)[0]
    data, whole = model.cluster_data, totals_of(model, model.clustering)
    if clustering.borders:
        found = clustering.borders.assign(data.rows).clusters
        totals = ClusterTotals.of(Chunk(data.rows, None, data.weights), found, clustering.k, 0)
        within = (whole.squares.sum(0) / whole.weights.sum() - totals.squares.sum(0) / totals.weights.sum()).clip(0)
        in_units = np.zeros((clustering.k, model.map.units))
        np.add.at(in_units, (found, model.map.bmus(data.rows)), data.weights)
        labels = unit_totals(model, in_units / np.maximum(model.unit_stats.weights, 1e-300)).labels
        totals = replace(totals, squares=totals.squares + within * totals.counts, labels=labels)
    else:
        totals = totals_of(model, replace(clustering, totals=None))
    return replace(clustering, totals=totals.scale_to(whole.rows.sum(), whole.weights.sum()), is_estimated=True)


def _chunks(model: Model, tables: Tables) -> Iterator[Chunk]:
    for chunk in scan(model, tables):
        yield Chunk(chunk.placement.matrix, labels_of(model, chunk.table), chunk.weights).take(chunk.weights > 0)


def totals_of(model: Model, clustering: Clustering) -> ClusterTotals:
    return clustering.totals or unit_totals(model, np.eye(clustering.k)[clustering.units].T)


def _stability(model: Model, clustering: Clustering) -> np.ndarray | None:
    """Clusters of units are compared with the default method's. A map without micro-clusters cannot be resampled."""
    if not (data := model.microclusters):
        return None
    return stability(data, clustering.as_borders(model.map, model.unit_stats.means), clustering.k)


def _with_stability(model: Model, clustering: Clustering, changed: list[int]) -> Clustering:
    if (found := _stability(model, clustering)) is not None and clustering.stability is not None:
        found = np.where(np.isin(np.arange(clustering.k), changed), found, clustering.stability)
    return replace(clustering, stability=found)


def _check_number(field: str, number: int, k: int) -> None:
    if number >= k:
        raise InputError(f"{field} names cluster {number}, but the clusters run from 0 to {k - 1}.")


def _names(choice: Choice, k: int, kept: tuple[str | None, ...]) -> tuple[str | None, ...]:
    if isinstance(choice.names, list):
        if len(choice.names) != k:
            raise InputError(
                f"names has {len(choice.names)} entries, but there are {k} clusters. Use null for no name."
            )
        return tuple(choice.names)
    names = dict(enumerate(kept)) | (choice.names or {})
    _check_number("names", max(names, default=0), k)
    return tuple(map(names.get, range(k)))
