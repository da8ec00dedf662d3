"""The words of a column of text that most set each cluster apart."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import scipy

from somfuse._util import parsing
from somfuse._util.arrays import Floats
from somfuse.reports.scanning import PlacedRows, column_of

_MOST_WORDS, _MOST_COUNTS = 10, 1_000_000
_LEAST_OF_BEST = 0.03
"""A topic has only so many words of its own. Those that score far below its best would fill the list with noise."""
_COUNTS = pa.schema({"word": pa.string(), "cluster": pa.int64(), "weight": pa.float64(), "rows": pa.int64()})


class WordCounts:
    """In how many rows of each cluster each word of the column `text` stands."""

    def __init__(self, text: str | None, k: int) -> None:
        self.text, self._counts, self._sizes = text, _COUNTS.empty_table(), np.zeros(k)

    def add(self, chunk: PlacedRows) -> None:
        """The rarest words are forgotten if there are too many to hold."""
        if self.text is None:
            return
        texts = pc.utf8_lower(parsing.as_text(column_of(chunk.table, self.text, "text"), self.text))
        split = pc.split_pattern_regex(texts, r"[^\pL\pM\pN]+").combine_chunks()
        found = pa.table({"word": split.flatten(), "row": split.value_parent_indices()})
        found = found.filter(pc.utf8_length(pc.field("word")) > 1).group_by(["word", "row"]).aggregate([])
        rows = found["row"].to_numpy()
        more = pa.table([found["word"], chunk.clusters[rows], chunk.weights[rows], np.ones_like(rows)], schema=_COUNTS)
        grouped = pa.concat_tables([self._counts, more]).group_by(["word", "cluster"], use_threads=False)
        counts = grouped.aggregate([("weight", "sum"), ("rows", "sum")]).rename_columns(_COUNTS.names)
        self._counts = counts.sort_by([("rows", "descending"), ("word", "ascending")])[:_MOST_COUNTS]
        self._sizes += np.bincount(chunk.clusters, chunk.weights, len(self._sizes))

    def telling(self) -> list[list[str]]:
        """For each cluster. A word such as "my" may lean to one, but the clusters explain little of where it stands."""
        clusters, weights, rows = (self._counts[name].to_numpy() for name in ("cluster", "weight", "rows"))
        words = self._counts["word"].combine_chunks().dictionary_encode().indices.to_numpy()
        sizes, total, overall = self._sizes[clusters], self._sizes.sum(), np.bincount(words, weights)
        with np.errstate(divide="ignore", invalid="ignore"):
            frequency, exclusivity = weights / sizes, weights / overall[words]
            explained = 1 - np.bincount(words, sizes * _entropy(frequency)) / (total * _entropy(overall / total))
            scores = frequency * np.log(exclusivity * total / sizes) * exclusivity * explained[words]
        order = np.flatnonzero((rows > 1) & (scores > 1e-9))
        order = order[np.argsort(-scores[order], kind="stable")]
        ranked = [order[clusters[order] == at][:_MOST_WORDS] for at in range(len(self._sizes))]
        kept = [own[scores[own] >= _LEAST_OF_BEST * scores[own].max(initial=0)] for own in ranked]
        return [self._counts["word"].take(own).to_pylist() for own in kept]


def _entropy(shares: Floats) -> Floats:
    return scipy.special.entr(shares) + scipy.special.entr((1 - shares).clip(0))
