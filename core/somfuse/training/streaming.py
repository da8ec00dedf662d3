"""Tables of any length. A map is fitted to a sample of the rows, and one more pass takes in the rest."""

import tempfile
import warnings
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from itertools import chain
from pathlib import Path
from typing import IO, NamedTuple, Self, TypeAlias

import numpy as np
import pyarrow as pa

from somfuse._util import parsing, threads
from somfuse._util.arrays import Bools, Ints
from somfuse._util.limits import MAX_CLASSES
from somfuse._util.messages import format_list
from somfuse.algorithms.base import default_units
from somfuse.errors import InputError
from somfuse.io.frames import Frame, to_arrow, to_typed_table
from somfuse.io.reading import Reading, read
from somfuse.maps.pca import EXTREME
from somfuse.prediction.base import LabelledRows
from somfuse.prediction.coordinates import feature_numbers
from somfuse.preprocessing import Encoding
from somfuse.preprocessing.category import MAX_WIDTH
from somfuse.preprocessing.options import Columns
from somfuse.preprocessing.reading import Findings
from somfuse.schema import roles
from somfuse.spec import Spec
from somfuse.training.row_weights import read_row_weights
from somfuse.training.splits import TrainingData, find_blank_rows, format_rows, plain, read_labels, read_targets
from somfuse.training.timeline import read_times

Table: TypeAlias = Frame | Reading | str | Path | Iterator[Frame]
HEAD_BYTES = 48 << 20
_SAMPLED_ROWS, _ROWS_PER_UNIT, _SAMPLED_VALUES = 200_000, 50, 24_000_000
_FEWEST_ROWS, _FEWEST_ROWS_PER_UNIT = 40_000, 20
_WORTH_SAMPLING = 1.5
_ROWS_PER_CLASS = 30


class Source(NamedTuple):
    schema: pa.Schema
    rows: int
    read: Callable[[Sequence[str]], Iterable[pa.Table]]
    """These columns of all the rows, in parts. It may be called several times."""

    @classmethod
    def of(cls, table: pa.Table | Reading) -> Self:
        if isinstance(table, Reading):
            return cls(table.schema, table.rows, lambda names: (part.select(names) for part in table.tables()))
        return cls(table.schema, len(table), lambda names: [table.select(names)])

    def head(self) -> pa.Table:
        """The first rows of every column, by which roles are judged."""
        parts, rows, size = [], 0, 0
        for part in self.read(self.schema.names):
            parts.append(part[: roles.JUDGED_ROWS - rows])
            rows, size = rows + len(part), size + parts[-1].nbytes
            if rows >= roles.JUDGED_ROWS or size > HEAD_BYTES:
                break
        return pa.concat_tables(parts).unify_dictionaries()

    def sample(self, head: pa.Table, spec: Spec) -> tuple[pa.Table, Ints | None]:
        """The columns that may have a role, and the rows' offsets unless they are all there."""
        names, size = roles.candidates(self.schema, spec.columns), sample_size(spec, head, self.rows)
        if size == self.rows:
            whole = head.select(names) if len(head) == self.rows else pa.concat_tables(self.read(names))
            return whole.unify_dictionaries(), None
        picks = np.sort(np.random.default_rng([spec.seed, 2]).choice(self.rows, size, replace=False, shuffle=False))
        if label := roles.label_of(self.schema, spec.columns):
            picks = np.union1d(picks, self._rows_of_rare_classes(label, size / self.rows))
        parts, first = [], 0
        for part in threads.prefetch(self.read(names)):
            read_row_weights(part, spec.columns.row_weight, first)  # these refuse a row by its number in the table
            read_times(part, spec.columns.time, first)
            parts.append(part.take(_within(picks, first, len(part))))
            first += len(part)
        return pa.concat_tables(parts).unify_dictionaries().combine_chunks(), picks

    def _rows_of_rare_classes(self, label: str, share: float) -> Ints:
        """The first rows of each class of which a random `share` of the table would hold too few to learn it."""
        counts, firsts, first = Counter[object](), defaultdict[object, list[int]](list), 0
        for part in self.read([label]):
            values, places = parsing.factorise(plain(part[label], label))
            if len(counts) > MAX_CLASSES or len(values) > MAX_CLASSES + 2:
                return np.zeros(0, np.int64)
            for place, (value, count) in enumerate(zip(values[:-1], np.bincount(places), strict=False)):
                counts[value] += count
                if wanted := _ROWS_PER_CLASS - len(firsts[value]):
                    firsts[value] += (first + np.flatnonzero(places == place)[:wanted]).tolist()
            first += len(part)
        return np.array(
            [row for value in counts if counts[value] * share < _ROWS_PER_CLASS / 2 for row in firsts[value]], np.int64
        )

    def rest(
        self, picks: Ints | None, data: TrainingData, columns: Columns, notes: list[str]
    ) -> Iterator[LabelledRows]:
        """In model space, the rows that the sample left out, except blank, weightless and extreme ones."""
        if picks is None:
            return
        encoding, findings, first = data.encoding, Findings(0), 0
        is_extreme, extremes = _extreme_beside(data.train, encoding), list[int]()
        label, target = columns.label if data.classes else None, columns.target
        names = [*encoding.inputs(self.schema.names), *filter(None, (label, target, columns.row_weight))]
        for table in self.read(list(dict.fromkeys(names))):
            for part in (table[rows] for rows in threads.row_slices(len(table), encoding.width)):
                weights, findings.first_row = read_row_weights(part, columns.row_weight, first), first
                matrix = encoding.transform(part, findings)
                findings.unseen_rows.clear()
                labels = None if label is None else read_labels(part, label, data.classes)
                targets = None if target is None else read_targets(part, target, encoding.preprocess)
                kept = np.ones(len(part), bool) if weights is None else weights > 0
                kept[_within(picks, first, len(part))] = kept[find_blank_rows(matrix)] = False
                extreme = kept & is_extreme(rows := LabelledRows(matrix, labels, weights, targets))
                extremes += (first + np.flatnonzero(extreme)).tolist()
                yield rows.take(kept & ~extreme)
                first += len(part)
        notes += findings.notes()
        if extremes:
            notes.append(f"Left out for lying far beyond every sampled row: {format_rows(np.array(extremes))}.")


def _extreme_beside(sample: LabelledRows, encoding: Encoding) -> Callable[[LabelledRows], Bools]:
    """Finds rows with a value or a target far beyond the sample's, which would swamp every sum that they joined.

    All columns share one limit, so that the many rare values of a sparse table pass it.
    """
    scales = np.sqrt([column.weight for column in encoding.columns], dtype=np.float32)[feature_numbers(encoding)]
    sizes = np.fmax(np.fmax.reduce(sample.rows), -np.fmin.reduce(sample.rows))
    limits = EXTREME * np.nanmax(sizes / scales) * scales
    known = np.zeros(1) if sample.targets is None else sample.targets
    middle = np.nanmedian(known)
    target_limit = EXTREME * np.nanmax(np.abs(known - middle))

    def is_extreme(rows: LabelledRows) -> Bools:
        extreme = np.zeros(len(rows.rows), bool)
        extreme[np.flatnonzero(np.abs(rows.rows) > limits) // len(limits)] = True
        return extreme if rows.targets is None else extreme | (np.abs(rows.targets - middle) > target_limit)

    return is_extreme


def _within(picks: Ints, first: int, count: int) -> Ints:
    return picks[picks.searchsorted(first) : picks.searchsorted(first + count)] - first


def codebook_shape(spec: Spec, head: pa.Table, rows: int) -> tuple[int, int]:
    """About how many units and dimensions the map will have."""
    options, width = vars(spec.map), 0
    for name in spec.columns.features or roles.candidates(head.schema, spec.columns):
        if pa.types.is_dictionary(kind := head[name].type) or kind == pa.string():
            levels = len(head[name].chunk(0).dictionary if kind != pa.string() else head[name].unique())
            width += min(levels, MAX_WIDTH)
        else:
            width += kind.list_size if parsing.is_vector(kind) else 1
    units = options.get("units") or (options.get("rows") or 0) * (options.get("cols") or 0) or default_units(rows)
    return units, max(width, 1)


def sample_size(spec: Spec, head: pa.Table, rows: int) -> int:
    """How many rows a map is fitted to. A window needs each row's neighbours, and so all the rows."""
    units, width = codebook_shape(spec, head, rows)
    size = min(max(_SAMPLED_ROWS, _ROWS_PER_UNIT * units), _SAMPLED_VALUES // width)
    size = max(size, _FEWEST_ROWS, _FEWEST_ROWS_PER_UNIT * units)
    return size if rows > _WORTH_SAMPLING * size and spec.preprocess.window == 1 else rows


@contextmanager
def open_source(table: Table) -> Iterator[Source]:
    """A stream can be read only once, so it waits in a temporary file."""
    with ExitStack() as cleanup:
        if isinstance(table, str | Path):
            file: IO[bytes] = cleanup.enter_context(Path(table).open("rb"))
        elif isinstance(table, pa.RecordBatchReader | Iterator):
            file = _write_stream(table, lambda: cleanup.enter_context(tempfile.TemporaryFile()))
        else:
            yield Source.of(table if isinstance(table, Reading) else to_typed_table(table))
            return
        reading = cleanup.enter_context(read([("", file)]))
        for note in reading.notes:
            warnings.warn(note, stacklevel=4)
        yield Source.of(reading)


def _write_stream(batches: Iterable[Frame], new_file: Callable[[], IO[bytes]]) -> IO[bytes]:
    """When a batch needs wider types than those before it, they are written again with these."""
    tables = (_untype_blanks(to_arrow(batch)) for batch in batches)
    if (first := next(tables, None)) is None:
        raise InputError("The stream has no batches.")
    file, schema = new_file(), first.schema
    writer = pa.ipc.new_stream(file, schema)
    for number, table in enumerate(chain([first], tables), 1):
        try:
            if differing := set(table.column_names) ^ set(schema.names):
                raise ValueError(f"they differ in {format_list(sorted(differing))}.")
            if (wider := pa.unify_schemas([schema, table.schema], promote_options="permissive")) != schema:
                writer.close()
                with file as earlier:
                    earlier.seek(0)
                    file, schema = new_file(), wider
                    writer = pa.ipc.new_stream(file, schema)
                    for batch in pa.ipc.open_stream(earlier):
                        writer.write(batch.cast(schema))
            writer.write(table.select(schema.names).cast(schema))
        except (ValueError, pa.ArrowException) as error:
            raise InputError(
                f"Batch {number} must have the columns and kinds of value of the others: {error}"
            ) from None
    writer.close()
    file.seek(0)
    return file


def _untype_blanks(table: pa.Table) -> pa.Table:
    """A column without values says nothing of its type. pandas makes it floats, even where others have words."""
    for at, column in enumerate(table.columns):
        if column.null_count == len(column):
            table = table.set_column(at, table.field(at).with_type(pa.null()).with_nullable(True), pa.nulls(len(table)))
    return table
