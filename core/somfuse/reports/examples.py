"""Each cluster's most typical rows, and the words that most set it apart."""

import numpy as np
from pydantic import BaseModel

from somfuse._util.estimators import model_of
from somfuse.clustering.clusters import Clustering
from somfuse.model import Model
from somfuse.reports.clusterings import totals_of
from somfuse.reports.scanning import Tables, scan
from somfuse.reports.words import WordCounts


class ClusterExamples(BaseModel):
    id: int
    row_numbers: list[int]
    """The cluster's rows that are nearest to its mean, from 0. Those with fewer missing values come first."""
    words: list[str]
    """The most telling first."""


class Examples(BaseModel):
    clusters: list[ClusterExamples]


def examples(
    model: Model, tables: Tables, clustering: Clustering | str | None = None, text: str | None = None, limit: int = 5
) -> Examples:
    """Up to `limit` rows for each cluster, and the words of the column `text`."""
    model = model_of(model)
    clustering = model.find_clustering(clustering)
    centres = totals_of(model, clustering).means
    best, counts = np.empty((4, 0)), WordCounts(text, clustering.k)
    for chunk in scan(model, tables, clustering):
        squares = (chunk.placement.active - centres[chunk.clusters]) ** 2
        ranked = np.array([chunk.row_numbers, np.nansum(squares, 1), np.isnan(squares).sum(1), chunk.clusters])
        best = np.hstack([best, ranked[:, chunk.weights > 0]])
        best = best[:, np.lexsort(best)]
        best = best[:, np.arange(best.shape[1]) - np.searchsorted(best[3], best[3]) < limit]
        counts.add(chunk)
    words = counts.telling()
    return Examples(
        clusters=[
            ClusterExamples(id=at, row_numbers=best[0, best[3] == at].tolist(), words=words[at])
            for at in range(clustering.k)
        ]
    )
