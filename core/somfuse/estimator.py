"""The library as a scikit-learn estimator. It needs the extra `somfuse[sklearn]`."""

import warnings
from collections.abc import Collection
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any, Self

import numpy as np
import pyarrow as pa
from sklearn.base import BaseEstimator, ClusterMixin, TransformerMixin
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted, validate_data

from somfuse import document, fitting, limits
from somfuse.arrays import Floats, Ints
from somfuse.errors import InputError
from somfuse.projection import FALSE_ALARM_RATE, Projection, project
from somfuse.reports.clusterings import Choice, choose
from somfuse.spec import Spec

Part = dict[str, Any] | None
_UNNAMED = "column_"


class FusedSOM(ClusterMixin, TransformerMixin, BaseEstimator):
    """An ensemble of maps, fused into one. `predict` gives each row's cluster, and `transform` its place on the map.

    The parameters are the fields of a `Spec`, as the service takes them, with None for a default. `n_clusters` is
    found from the data unless given. After `fit`, `model_` is the `Model` and `labels_` has each row's cluster.
    """

    _names: list[str]

    def __init__(
        self,
        n_clusters: int | None = None,
        *,
        columns: Part = None,
        preprocess: Part = None,
        map: Part = None,
        ensemble: Part = None,
        fusion: Part = None,
        holdout: float | None = None,
        seed: int | None = None,
    ) -> None:
        self.n_clusters = n_clusters
        self.columns = columns
        self.preprocess = preprocess
        self.map = map
        self.ensemble = ensemble
        self.fusion = fusion
        self.holdout = holdout
        self.seed = seed

    def fit(self, X: Any, y: object = None) -> Self:
        """Takes a data frame, an Arrow table or a matrix. `y` is ignored: a label is a column of `X`."""
        spec = Spec(**{name: value for name in Spec.model_fields if (value := getattr(self, name)) is not None})
        table = _typed(self._table(X, reset=True))
        model = fitting.fit(table, spec)
        if self.n_clusters is not None:
            model = replace(model, clustering=choose(model, Choice(k=self.n_clusters)))
        self.model_ = model
        self.labels_ = _clusters(project(model, table, ["cluster"]))
        return self

    def predict(self, X: Any) -> Ints:
        """Each row's cluster, numbered from the largest, or -1 for a row with no values."""
        return _clusters(self._project(X, ["cluster"]))

    def transform(self, X: Any) -> Floats:
        """Each row's x and y on the map, between the units."""
        results = self._project(X, ["fine"]).results
        return np.column_stack([results["fine_x"], results["fine_y"]])

    def project(
        self, X: Any, include: Collection[str] = (), false_alarm_rate: float = FALSE_ALARM_RATE
    ) -> dict[str, np.ndarray]:
        """The service's row results, as columns: unit, x, y, distance and those named in `include`."""
        return self._project(X, include, false_alarm_rate).results

    def get_feature_names_out(self, input_features: object = None) -> np.ndarray:
        return np.array(["x", "y"], object)

    def save(self, path: str | Path) -> None:
        """Writes the JSON that the service exports and imports."""
        check_is_fitted(self)
        Path(path).write_bytes(document.to_json(self.model_))

    @classmethod
    def load(cls, path: str | Path) -> Self:
        """A fitted estimator, whose parameters are the map's resolved spec. It takes a matrix in feature order."""
        model = document.from_json(Path(path).read_bytes())
        loaded = cls(**model.spec.model_dump() if model.spec else {})
        loaded.model_, loaded._names = model, model.encoding.features
        loaded.n_features_in_ = len(loaded._names)
        if not all(name.startswith(_UNNAMED) for name in loaded._names):
            loaded.feature_names_in_ = np.array(loaded._names, object)
        return loaded

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        tags.transformer_tags.preserves_dtype = ["float64"]
        return tags

    def _project(self, X: Any, include: Collection[str], false_alarm_rate: float = FALSE_ALARM_RATE) -> Projection:
        check_is_fitted(self)
        projection = project(self.model_, self._table(X, reset=False), include, false_alarm_rate=false_alarm_rate)
        for note in projection.notes:
            warnings.warn(note, stacklevel=3)
        return projection

    def _table(self, X: Any, reset: bool) -> pa.Table:
        """Columns go by name where they have names, and otherwise by their place in the training data."""
        table = _frame(X)
        if table is not None and not reset and set(table.column_names) & set(self._names):
            return table
        if table is None:
            fewest = limits.MIN_ROWS if reset else 1
            matrix = validate_data(self, X, reset=reset, ensure_all_finite=False, ensure_min_samples=fewest)
            table = pa.table({f"{_UNNAMED}{at + 1}": column for at, column in enumerate(matrix.T)})
        else:
            validate_data(self, X, reset=reset, skip_check_array=True)
        if reset:
            self._names = table.column_names
        return table.rename_columns(self._names)


def _frame(X: Any) -> pa.Table | None:
    try:
        if hasattr(X, "iloc") and X.ndim == 2:
            return pa.Table.from_pandas(X, preserve_index=False)
        return pa.table(X) if hasattr(X, "__arrow_c_stream__") and len(X.shape) == 2 else None
    except pa.ArrowException as error:
        raise InputError(f"Each column must hold values of one type. {': '.join(reversed(error.args))}") from None


def _typed(table: pa.Table) -> pa.Table:
    """Words become categories, or dates if they all are. Choosing the roles then sets aside ids and free text."""

    def typed(column: pa.ChunkedArray) -> pa.ChunkedArray:
        if column.type not in (pa.string(), pa.large_string(), pa.string_view()):
            return column
        words = column.cast(pa.large_string())
        with suppress(pa.ArrowInvalid):
            return words.cast(pa.timestamp("us"))
        return words.dictionary_encode()

    return pa.table([typed(column) for column in table.columns], table.column_names)


def _clusters(projection: Projection) -> Ints:
    return np.ma.filled(projection.results["cluster"], -1)
