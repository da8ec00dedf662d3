"""The encoding of a table: fitted once, stored with the map, and applied to every row that the map meets."""

from collections.abc import Container, Sequence
from dataclasses import dataclass
from itertools import accumulate, zip_longest
from typing import NamedTuple, Self

import numpy as np
import pyarrow as pa

from somfuse._util import threads
from somfuse._util.arrays import Floats, Floats32, Ints
from somfuse._util.limits import MAX_COLUMNS
from somfuse.io.records import Reader, Record
from somfuse.preprocessing.category import Category
from somfuse.preprocessing.fitting import PASSIVE, fit_columns
from somfuse.preprocessing.normalising import normalise
from somfuse.preprocessing.number import FARTHEST, Number
from somfuse.preprocessing.options import Columns, Preprocess
from somfuse.preprocessing.reading import UNSEEN, Findings, RowReader, Rows
from somfuse.preprocessing.scaling import scale_into
from somfuse.preprocessing.transforms import Curve, Curved, Log1p
from somfuse.preprocessing.vector import Vector

_BLOCK_CELLS = 1 << 19
_FEWEST_BLOCK_ROWS, _MOST_BLOCK_ROWS = 1024, 16_384


class Encoded(NamedTuple):
    matrix: Floats32
    notes: list[str]


@dataclass
class Encoding:
    columns: Sequence[Number | Category | Vector]
    preprocess: Preprocess
    """With every default resolved: fitting the same rows with it gives this encoding again."""
    notes: list[str]

    def __post_init__(self) -> None:
        self.features, widths = [each.name for each in self.columns], [each.width for each in self.columns]
        self.width, ends = sum(widths), accumulate(widths)
        self._spans = {each.name: slice(end - each.width, end) for each, end in zip(self.columns, ends, strict=True)}
        passive = {each.name: self.span(each.name) for each in self.columns if each.weight <= PASSIVE}
        self.passive = passive if len(passive) < len(self.columns) else {}
        """The features of weight 0 beside a larger one, which a row may leave out, and their model dimensions."""
        self.is_active = np.repeat([name not in self.passive for name in self.features], widths)
        """For each model dimension, whether its feature shapes the map."""
        self.dimension_weights = np.repeat([np.float32(each.weight / each.width) for each in self.columns], widths)
        """Each model dimension's part of its column's weight."""
        self.is_numeric = all(isinstance(column, Number) for column in self.columns)
        self._reader = RowReader(self.columns, self.passive)
        self.scalars = self._reader.scalars
        """The features with a number for each dimension of a vector, as in a row of a matrix."""
        self._arrange_scalars()

    def _arrange_scalars(self) -> None:
        """As arrays, so that rows go through them in a few vector operations whatever their number."""
        scalars, widths = self.scalars, [column.width for column in self.scalars]
        self._names = [feature.name for feature in self.columns for _ in getattr(feature, "numbers", [feature])]
        self._block_rows = min(max(_BLOCK_CELLS // len(scalars), _FEWEST_BLOCK_ROWS), _MOST_BLOCK_ROWS)
        self._dimensions = np.cumsum(widths) - widths
        self._categories = [(at, column) for at, column in enumerate(scalars) if isinstance(column, Category)]

        numbers = {at: column for at, column in enumerate(scalars) if isinstance(column, Number)}
        self._centres, self._gains = np.zeros(len(scalars)), np.ones(len(scalars))
        self._centres[list(numbers)] = [number.centre for number in numbers.values()]
        self._gains[list(numbers)] = [number.gain for number in numbers.values()]
        self.roundings = np.repeat(np.abs(self._centres) * self._gains, widths) * 2.0**-22
        """In each model dimension, how far a value near the centre may move when it is sent as float32."""
        codes = (numbers[at].gap_codes if at in numbers else () for at in range(len(scalars)))
        self._codes = [np.array(layer)[:, None] for layer in zip_longest(*codes, fillvalue=np.nan)]
        self._tick_boxes = [at for at, number in numbers.items() if number.is_tick_box]

        vectors: list[slice | list[int]] = [place for place in self._reader.places if isinstance(place, slice)]
        together = [at for at, number in numbers.items() if number.name not in self.passive]
        self.normalised = (vectors or [together]) if self.preprocess.normalises else []
        """The runs of scalars that are each scaled to unit length."""

        curves = {at: each.transform.curve for at, each in numbers.items() if isinstance(each.transform, Curved)}
        self._curved = np.array(list(curves))
        self._curves = Curve(*np.array(list(curves.values())).reshape(-1, 4).T[:, :, None])
        self._logged = np.array([at for at, number in numbers.items() if isinstance(number.transform, Log1p)])

    @classmethod
    def fit(cls, table: pa.Table, columns: Columns, preprocess: Preprocess, rows: Ints | None = None) -> Self:
        """The encoding of `columns.features`, with statistics from the training `rows` alone.

        It guesses nothing: an option that `somfuse.schema` has not filled in is off.
        """
        fitted, notes = fit_columns(table, columns, preprocess, rows)
        return cls(fitted, preprocess, notes)

    @classmethod
    def identity(cls, names: Sequence[str], centre: Floats) -> Self:
        """An encoding that only centres, for a codebook that is already in its table's units."""
        columns = [Number(name=name, centre=float(middle)) for name, middle in zip(names, centre, strict=True)]
        return cls(columns, Preprocess(scale="none", gap_codes=[]), [])

    def store(self) -> Record:
        columns = [column.store() for column in self.columns]
        return {"columns": columns, "preprocess": self.preprocess.model_dump(), "notes": self.notes}

    @classmethod
    def load(cls, record: Reader) -> Self:
        columns = [
            (Number if column["kind"] == "number" else Vector if column["kind"] == "vector" else Category).load(column)
            for column in record.children("columns", MAX_COLUMNS)
        ]
        record.require(0 < len(columns) == len({each.name for each in columns}), "columns must have distinct names")
        preprocess = record.build(lambda: Preprocess.model_validate(record["preprocess"]))
        return cls(columns, preprocess, record.value("notes", list[str]))

    def inputs(self, available: Container[str]) -> list[str]:
        """The columns to read from a table that has these. A vector `v` and `v.1`, `v.2`, ... stand for each other."""
        return list(self._reader.locate(available))

    def span(self, column: str) -> slice:
        """The model dimensions that a feature takes up."""
        return self._spans[column]

    def encode(self, rows: Rows, first_row: int = 0) -> Encoded:
        """Rows in model space, with NaN for missing values. Errors count rows from 1, after `first_row` others.

        Takes an Arrow table or batch, a list of dicts, or a list of lists or 2-D array in the order of `features`.
        """
        findings = Findings(first_row)
        return Encoded(self.transform(rows, findings), findings.notes())

    def transform(self, rows: Rows, findings: Findings) -> Floats32:
        """As `encode`, for a caller that needs the findings themselves."""
        rows, first_row = self._reader.select(rows), findings.first_row
        matrix = np.empty((len(rows), self.width), np.float32)
        for part in threads.slices(len(rows), self._block_rows):
            findings.first_row = first_row + part.start
            self._encode_block(rows if len(rows) <= self._block_rows else rows[part], findings, matrix[part])
        return matrix

    def values(self, rows: Rows) -> dict[str, np.ndarray]:
        """Each feature as the map reads it, in the table's own units: floats with NaN, or levels with None."""
        block = self._finite(rows)
        return {
            column.name: column.named(block[place]) if isinstance(column, Category) else block[place].T
            for column, place in zip(self.columns, self._reader.places, strict=True)
        }

    def cells(self, rows: Rows) -> list[Floats]:
        """Each feature's numbers in the units of `decode`, levels as their places, or matrix; NaN where missing."""
        block = self._normalise(self._finite(rows))
        return [block[place].T for place in self._reader.places]

    def lengths(self, rows: Rows) -> dict[str, tuple[Floats, Floats]]:
        """For each number that is normalised, the rows' offsets and lengths, which turn it back."""
        if not (self.normalised and isinstance(run := self.normalised[0], list)):
            return {}
        sizes = normalise(self._finite(rows)[run], self.preprocess.distance)
        return {self.features[at]: sizes for at in run}

    def decode(self, matrix: Floats32 | Floats) -> dict[str, np.ndarray]:
        """Points of model space in the table's own units, with the commonest level for a category."""
        with np.errstate(over="ignore"):
            return {column.name: column.decode(self._part(matrix, column.name)) for column in self.columns}

    def shares(self, matrix: Floats32 | Floats) -> dict[str, dict[str, Floats]]:
        """For each category, the share of each level at each point."""
        return {column.name: column.shares(self._part(matrix, column.name)) for _, column in self._categories}

    def _part(self, matrix: Floats32 | Floats, column: str) -> Floats:
        return matrix[:, self.span(column)].astype(np.float64)

    def _finite(self, rows: Rows) -> Floats:
        """Scalars × rows, with NaN for every kind of missing value."""
        block = self._read(self._reader.select(rows), Findings(0))
        block[np.isinf(block)] = np.nan
        return block

    def _normalise(self, block: Floats, findings: Findings | None = None) -> Floats:
        for run in self.normalised:
            zeros = normalise(part := block[run], self.preprocess.distance)[1] == 0
            if findings and np.isfinite(part[:, zeros]).any():
                findings.has_zero_vectors, part[:, zeros] = True, np.nan
            block[run] = part
        return block

    def _read(self, rows: Rows, findings: Findings) -> Floats:
        block = self._reader.read(rows, findings)
        if self._tick_boxes:
            boxes = block[self._tick_boxes]
            block[self._tick_boxes] = np.where(np.isnan(boxes), 0, boxes)
        for codes in self._codes:
            if (coded := block == codes).any():
                block[coded] = np.nan
                for at in np.flatnonzero(coded.any(1)).tolist():
                    findings.codes[float(codes[at, 0])][self._names[at]] = None
        for at, category in self._categories if findings.unseen else ():
            if len(unseen := np.flatnonzero(block[at] == UNSEEN)):
                block[at, unseen] = np.nan
                findings.unseen_rows.setdefault(category.name, []).append(findings.first_row + unseen)
        return block

    def _encode_block(self, rows: Rows, findings: Findings, matrix: Floats32) -> None:
        block = self._normalise(self._read(rows, findings), findings)
        if len(self._curved) or len(self._logged):
            with np.errstate(over="ignore", invalid="ignore"):
                self._transform(block, findings)
        if scale_into(block, self._centres, self._gains, self._dimensions, FARTHEST, matrix):
            self._limit_extremes(rows, findings, matrix)
        for at, category in self._categories:
            places = np.fmin(block[at], len(category.levels)).astype(np.intp)
            matrix[:, self._spans[category.name]] = category.points.take(places, axis=0)

    def _transform(self, block: Floats, findings: Findings) -> None:
        if len(self._curved):
            block[self._curved] = self._curves.apply(block[self._curved])
        if len(self._logged):
            values = block[self._logged]
            if (outside := (values <= -1) & np.isfinite(values)).any():
                row, at = np.argwhere(outside.T)[0]
                name = self._names[self._logged[at]]
                raise findings.refusal(row, f", column {name!r}: log1p needs values above -1, not {values[at, row]:g}.")
            block[self._logged] = Log1p().apply(values)

    def _limit_extremes(self, rows: Rows, findings: Findings, matrix: Floats32) -> None:
        """Make infinities missing, and hold other values to a size whose square a float32 can take."""
        values = matrix[:, self._dimensions]
        infinite = np.isinf(self._reader.read(rows, findings)).T
        values[infinite] = np.nan
        findings.infinite |= {self._names[at]: None for at in np.flatnonzero(infinite.any(0))}
        findings.too_far |= {self._names[at]: None for at in np.flatnonzero((np.abs(values) > FARTHEST).any(0))}
        matrix[:, self._dimensions] = values.clip(-FARTHEST, FARTHEST)
