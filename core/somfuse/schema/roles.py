"""Decides which columns shape a map, which one names the rows and which one holds their labels."""

import re
from collections import Counter
from difflib import get_close_matches
from enum import Enum

import numpy as np
import pyarrow as pa

from somfuse._util import limits, parsing
from somfuse._util.messages import format_list
from somfuse.errors import InputError
from somfuse.io import hints
from somfuse.preprocessing.options import Columns, Preprocess
from somfuse.schema.row_order import GLANCE, has_long_runs, rises

JUDGED_ROWS = 100_000
"""The first so many rows decide the role of every column that has a value in them."""

_LABEL_NAMES = ("label", "class", "target")
_ID_NAME = re.compile(
    r"(.* )?(ids?|uu?id|(zip|post|postal) ?code)|zip|id .*"
    r"|(account|case|client|cust|customer|emp|employee|item|member|object|order|patient|person|product|record|row"
    r"|sample|session|student|subject|transaction|user)id"
)
_COUNTER_NAME = re.compile(r"(.* )?(key|no|nr|number|code|serial)|index( level \d)?|level 0|idx|row|unnamed 0( \d)?")
_CLOCK_NAME = re.compile(
    r"((acquisition|elapsed|epoch|event|unix) ?)?(t|time|time ?stamp|date|date ?time|elapsed|epoch)"
    r"( (s|secs?|seconds|ms|us|ns|min|minutes|h|hours|utc))?"
)
_SAMPLE_NAME = re.compile(
    r"(batch|cohort|donor|experiment|file|group|patient|plate|replicate|run|sample|session|subject|trial|tube|well)"
    r"( ?(id|name|no|nr|number))?"
)
_PERSON_NAME = re.compile(r"(.* )?(sur|fore|nick|user|first|middle|last|given|family|full) ?name")
_OWN_NAME = re.compile(r"((client|contact|customer|employee|member|patient|student) ?)?name|(.* )?e ?mail( address)?")
_ISO_DATE = re.compile(r"[12]\d{3}-[01]\d(-[0-3]\d([T ]\d\d:.*)?)?")
_NEARLY_ALL = 0.9
_FEWEST_TO_JUDGE = 10
"""Fewer values than this are often all distinct, or consecutive, by chance."""
_FEW_LEVELS = 20
_MANY_LEVELS, _FEWEST_ROWS_A_LEVEL = 100, 5
_SENTENCE_WORDS = 6


class _Aside(Enum):
    IDENTIFIER = "identifiers"
    TEXT = "free text or codes"
    DATE = "dates or times"
    NAME = "names"
    SAMPLE = "samples or batches"
    INSTRUMENT = "channels that are no markers"
    EMPTY = "empty"
    OTHER = "neither numbers nor categories"


_HINTED = {hints.SOURCE: _Aside.SAMPLE, hints.INDEX: _Aside.IDENTIFIER, hints.INSTRUMENT: _Aside.INSTRUMENT}


def check(schema: pa.Schema, rows: int, columns: Columns, preprocess: Preprocess) -> None:
    """Refuses all that can be refused without a look at the values."""
    if rows < limits.MIN_ROWS:
        raise InputError(f"A map needs at least {limits.MIN_ROWS} rows, but the table has {rows}.")
    if len(schema) > limits.MAX_COLUMNS:
        raise InputError(f"The table has {len(schema):,} columns, but at most {limits.MAX_COLUMNS:,} are allowed.")
    kinds = _kinds(schema, columns)
    _require("preprocess.tick_boxes", preprocess.tick_boxes or [], kinds)
    for option in ("transforms", "gap_codes", "shared_scale"):
        names = [name for name in getattr(preprocess, option) or () if isinstance(name, str)]
        _require(f"preprocess.{option}", names, kinds)
        if wrong := [name for name in names if not parsing.is_numeric(kinds[name])]:
            raise InputError(f"preprocess.{option} names {format_list(wrong)}, but applies only to columns of numbers.")
    if wrong := [name for name in columns.features or () if _aside_by_type(kinds[name]) is _Aside.OTHER]:
        raise InputError(
            f"columns.features names {format_list(wrong)}, but a feature is a number, category, date or vector."
        )
    _refuse_empty([name for name in columns.features or () if pa.types.is_null(kinds[name])])
    taken = {*columns.ignore, *columns.roles.values(), columns.label or _default_label(kinds, columns)}
    usable = [name for name, kind in kinds.items() if name not in taken and not _aside_by_type(kind)]
    _check_features(columns.features or usable, columns)


def label_of(schema: pa.Schema, columns: Columns) -> str | None:
    return columns.label or _default_label(_kinds(schema, columns), columns)


def candidates(schema: pa.Schema, columns: Columns) -> list[str]:
    """The columns whose rows a training may need. Of the others, the first rows are enough."""
    kinds = _kinds(schema, columns)
    named = {*(columns.features or ()), *(name for role, name in columns.roles.items() if role != "id")}
    named |= set(filter(None, [label_of(schema, columns)]))
    wanted = (_Aside.DATE,) if columns.features else (None, _Aside.DATE)
    return [
        name
        for name, kind in kinds.items()
        if name in named or (name not in columns.ignore and _aside_by_type(kind) in wanted)
    ]


def assign(table: pa.Table, columns: Columns, head: pa.Table | None = None) -> tuple[Columns, list[str]]:
    """Every role filled in, and notes on what was decided. Assigning the result again changes nothing.

    Given the `head` of the whole table, `table` may be a sample of the `candidates`.
    """
    head, present = table[:JUDGED_ROWS] if head is None else head, set(table.column_names)
    kinds = _kinds(head.schema, columns)
    _refuse_empty([name for name in columns.features or () if _is_empty(table[name])])
    label, notes = columns.label, []
    if label is None and (named := _default_label(kinds, columns)) and not _is_empty(table[named]):
        label = named
        notes.append(f"Column {label!r} is the label: it does not shape the map. Set columns.label to change that.")
    taken = {*columns.ignore, *(columns.features or ()), *columns.roles.values(), label}
    reasons = {
        name: _Aside.EMPTY if _is_empty((table if name in present else head)[name]) else _aside(name, head)
        for name in kinds
        if name not in taken
    }
    for name in columns.weights.keys() & reasons.keys():
        if reasons[name] is not _Aside.EMPTY and not _aside_by_type(kinds[name]):
            reasons[name] = None
    if columns.features is None and all(reasons.values()):
        # With nothing else to map, integers that happen to run in order are the data.
        numbers = [name for name, why in reasons.items() if why is not _Aside.EMPTY and parsing.is_number(kinds[name])]
        reasons |= dict.fromkeys(numbers)
    features = columns.features or [name for name, reason in reasons.items() if not reason]
    _check_features(features, columns)

    identifier = columns.id
    if identifier is None and _Aside.IDENTIFIER in reasons.values():
        identifier = next(name for name, reason in reasons.items() if reason is _Aside.IDENTIFIER)
        notes.append(f"Column {identifier!r} is the id: it names the rows and does not shape the map.")
    for aside in _Aside if columns.features is None else ():
        if names := [name for name, reason in reasons.items() if reason is aside and name != identifier]:
            remedy = "" if aside in (_Aside.EMPTY, _Aside.OTHER) else " To use one, list it in columns.features."
            notes.append(f"Set aside as {aside.value}: {format_list(names, 20)}.{remedy}")
    assigned = columns.model_copy(update={"features": features, "id": identifier, "label": label})
    if columns.features is None and (doubtful := find_doubtful(table, assigned)):
        notes.append(
            f"Kept as features, though their order or name suggests a clock, a sample or a batch: "
            f"{format_list(doubtful, 20)}. Such a column parts rows that are alike. If it is one, list it in "
            "columns.ignore."
        )
    return assigned, notes


def find_doubtful(table: pa.Table, columns: Columns) -> list[str]:
    """The features that may say when or where rows were recorded. One that the table is sorted by looks the same."""

    def is_doubtful(name: str) -> bool:
        column = table[name]
        if parsing.is_vector(column.type):
            return False
        if _SAMPLE_NAME.fullmatch(_words(name)) or rises(column):
            return True
        if not has_long_runs(column):
            return False
        levels = len(column.drop_null().unique())
        return levels > 1 and (levels <= _FEW_LEVELS or not parsing.is_number(column.type))

    return [name for name in columns.features or () if columns.weights.get(name, 1) and is_doubtful(name)]


def _kinds(schema: pa.Schema, columns: Columns) -> dict[str, pa.DataType]:
    if repeated := [name for name, count in Counter(schema.names).items() if count > 1]:
        raise InputError(f"The table has more than one column named {format_list(repeated)}. Rename them.")
    kinds = dict(zip(schema.names, schema.types, strict=True))
    _require("columns.features", columns.features or [], kinds)
    _require("columns.ignore", columns.ignore, kinds)
    _require("columns.weights", list(columns.weights), kinds)
    for role, name in columns.roles.items():
        _require(f"columns.{role}", [name], kinds)
    if columns.target is not None and not parsing.is_number(kinds[columns.target]):
        raise InputError(
            f"columns.target names {columns.target!r}, which is no number. For classes, use columns.label."
        )
    if columns.time is not None and not parsing.is_numeric(kinds[columns.time]):
        raise InputError(f"columns.time names {columns.time!r}, which is neither a date nor a number.")
    return kinds


def _require(option: str, names: list[str], kinds: dict[str, pa.DataType]) -> None:
    if unknown := [name for name in names if name not in kinds]:
        close = get_close_matches(unknown[0][:200], kinds, 1)
        hint = f"Did you mean {close[0]!r}?" if close else f"Its columns are {format_list(kinds, 20)}."
        raise InputError(f"{option} names {format_list(unknown)}, which the table does not have. {hint}")


def _refuse_empty(features: list[str]) -> None:
    if features:
        raise InputError(f"columns.features names {format_list(features)}, which holds no values. Leave it out.")


def _check_features(features: list[str], columns: Columns) -> None:
    if not features:
        raise InputError(
            "No column is left to make a map from: each is ignored, empty, a label, an identifier, text or a date. "
            "Name those to use in columns.features."
        )
    if idle := sorted(columns.weights.keys() - set(features)):
        raise InputError(f"columns.weights names {format_list(idle)}, which is not a feature. See columns.features.")
    if not any(columns.weights.get(name, 1) for name in features):
        raise InputError("columns.weights are all 0. At least one feature must count.")


def _default_label(kinds: dict[str, pa.DataType], columns: Columns) -> str | None:
    taken = {*columns.ignore, *(columns.features or ()), *columns.weights, *columns.roles.values()}
    named = [name for name in kinds if name.lower() in _LABEL_NAMES and name not in taken]
    return min(named, key=lambda name: _LABEL_NAMES.index(name.lower()), default=None)


def _aside_by_type(kind: pa.DataType) -> _Aside | None:
    if parsing.is_number(kind) or pa.types.is_dictionary(kind) or pa.types.is_boolean(kind) or parsing.is_vector(kind):
        return None
    if kind in (pa.string(), pa.large_string()):
        return _Aside.TEXT
    if pa.types.is_null(kind):
        return _Aside.EMPTY
    return _Aside.DATE if parsing.is_time(kind) else _Aside.OTHER


def _aside(name: str, table: pa.Table) -> _Aside | None:
    column, field = table[name], table.field(name)
    if (role := hints.role(field)) in _HINTED or hints.cofactor(field):
        return _HINTED.get(role or b"")
    if parsing.is_number(column.type):
        return _aside_as_numbers(name, table) or _aside_by_order(name, column)
    by_type = _aside_by_type(column.type)
    if by_type is _Aside.TEXT or pa.types.is_dictionary(column.type):
        return _aside_as_words(name, column) or by_type or _aside_by_order(name, column)
    return by_type


def _aside_by_order(name: str, column: pa.ChunkedArray) -> _Aside | None:
    """Order alone proves nothing, since a table may be sorted by a real feature. The name must agree."""
    if _CLOCK_NAME.fullmatch(_words(name)) and rises(column):
        return _Aside.DATE
    if _SAMPLE_NAME.fullmatch(_words(name)) and has_long_runs(column):
        return _Aside.SAMPLE
    return None


def _is_empty(column: pa.ChunkedArray) -> bool:
    if column.null_count == len(column):
        return True
    return pa.types.is_floating(column.type) and not any(
        np.isfinite(parsing.as_floats(part)).any() for part in (column[:GLANCE], column)
    )


def _words(name: str) -> str:
    return " ".join(re.findall(r"[^\W_]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name).lower()))


def _named_as_id(name: str) -> bool:
    return name in ("", "#") or any(pattern.fullmatch(_words(name)) for pattern in (_ID_NAME, _COUNTER_NAME))


def _aside_as_numbers(name: str, table: pa.Table) -> _Aside | None:
    column, named = table[name], _named_as_id(name) or _holds_row_names(name, table)
    glance = parsing.as_floats(column[:GLANCE])
    if not _are_whole(glance) or not (named or _distinct(glance) == len(glance) >= _FEWEST_TO_JUDGE):
        return None
    values = column.drop_null().to_numpy()
    if not len(values) or not _are_whole(values):
        return None
    distinct = _distinct(values)
    if not named:
        return _Aside.IDENTIFIER if distinct == len(column) and _run(values) else None
    # A counter may start again, as in each batch of samples, if it runs for longer than a week or month number does.
    counts_up = distinct > GLANCE and np.mean(values[1:] == values[:-1] + 1) >= _NEARLY_ALL
    if counts_up or distinct >= _NEARLY_ALL * len(values):
        return _Aside.IDENTIFIER
    return _Aside.TEXT if distinct > _FEW_LEVELS and _ID_NAME.fullmatch(_words(name)) else None


def _holds_row_names(name: str, table: pa.Table) -> bool:
    """Whether it is a first column without a name: among named ones, or the only one of long, unrounded numbers."""
    if name != "column_1" or table.field(0).name != name or table.num_columns == 1:
        return False
    if table.field(1).name != "column_2":
        return True
    first, *others = (_are_serial_numbers(column[:GLANCE]) for column in table.columns)
    return first and not any(others)


def _are_serial_numbers(column: pa.ChunkedArray) -> bool:
    if not pa.types.is_integer(column.type):
        return False
    values = parsing.as_floats(column)
    return bool(np.mean((values >= 100_000) & (values % 10 != 0)) > 0.5)


def _run(distinct: np.ndarray) -> bool:
    """Whether integers fill their range, or so much of it that ten pairs of measurements would have been equal."""
    count, span = len(distinct), float(distinct.max()) - float(distinct.min())
    return span < max(count / _NEARLY_ALL, count**2 / 20) and 1 in np.diff(np.sort(distinct))


def _are_whole(values: np.ndarray) -> bool:
    return values.dtype.kind != "f" or not (values > np.floor(values)).any()


def _distinct(values: np.ndarray) -> int:
    ordered = np.sort(values)
    return 1 + int(np.count_nonzero(ordered[1:] != ordered[:-1]))


def _aside_as_words(name: str, column: pa.ChunkedArray) -> _Aside | None:
    present = column.drop_null()
    distinct = parsing.as_text(present.unique(), name).drop_null()
    if not len(distinct):
        return None
    glance = distinct[:GLANCE].to_pylist()
    if all(map(_ISO_DATE.fullmatch, glance)):
        return _Aside.DATE
    words = np.mean([len(text.split()) for text in glance])
    if words >= _SENTENCE_WORDS and len(distinct) >= _FEWEST_TO_JUDGE:
        return _Aside.TEXT
    judged = len(present) >= _FEWEST_TO_JUDGE or _named_as_id(name) or not pa.types.is_dictionary(column.type)
    if judged and len(distinct) >= _NEARLY_ALL * len(present):
        return _Aside.IDENTIFIER if words < _SENTENCE_WORDS and column.null_count < len(column) / 2 else _Aside.TEXT
    levels, spelled = len(distinct), _words(name)
    if (levels > 2 and _PERSON_NAME.fullmatch(spelled)) or (levels > _FEW_LEVELS and _OWN_NAME.fullmatch(spelled)):
        return _Aside.NAME
    is_code = levels > _FEW_LEVELS and (levels > len(present) / 2 or _ID_NAME.fullmatch(spelled))
    return _Aside.TEXT if is_code or levels > max(len(present) / _FEWEST_ROWS_A_LEVEL, _MANY_LEVELS) else None
