"""The rows in a request's body, which is read without FastAPI's help."""

import contextlib
import io
import re
import struct
from collections.abc import Iterator
from itertools import starmap
from typing import Any, TypeVar

import numpy as np
from pydantic import BaseModel, Field, ValidationError

from somfuse._util.options import Options
from somfuse.errors import InputError
from somfuse.io.reading import Overrides
from somfuse.preprocessing import Encoding
from somfuse.preprocessing.category import Category
from somfuse.preprocessing.reading import Rows
from somfuse_service.datasets.uploads import read_body, read_upload
from somfuse_service.errors import TooLarge
from somfuse_service.http import parsing
from somfuse_service.http.limits import MAX_ROWS_BODY_BYTES
from somfuse_service.http.problems import describe
from somfuse_service.maps.schemas import Cell

MAX_ROWS = 100_000
_JSON = re.compile(rb"(\xef\xbb\xbf)?\s*(\{|\[\s*[\[{])")

Valid = TypeVar("Valid", bound=BaseModel)


class RowsToProject(Options):
    rows: list[list[Cell] | dict[str, Cell]] = Field(json_schema_extra={"maxItems": MAX_ROWS})
    """Objects by column name, or lists in the order of the map's `features`. A missing value is null."""


def check_row_count(rows: int) -> None:
    if rows > MAX_ROWS:
        raise TooLarge(
            f"A request may hold {MAX_ROWS:,} rows, but this has at least {rows:,}. "
            "Send them in parts, or upload them as a dataset and run a project job."
        )


def validate(kind: type[Valid], given: object) -> Valid:
    try:
        return kind.model_validate(given)
    except ValidationError as error:
        raise InputError(describe(error.errors(include_input=False))) from None


def read_rows(body: bytes, encoding: Encoding, notes: list[str]) -> Iterator[Rows]:
    """The rows, in consecutive parts. What the reader of a CSV body has to say is added to `notes`."""
    if (table := read_body(body, MAX_ROWS_BODY_BYTES)) is not None:
        check_row_count(len(table))
        yield table
        return
    if not _JSON.match(body) and b"\n" in body:
        # Else a level such as 1.50 or NA would be read by what the other rows hold.
        levels = [c.name for c in encoding.columns if isinstance(c, Category) and c.name not in encoding.passive]
        count, overrides = 0, Overrides(text=levels)
        with contextlib.closing(read_upload([("", io.BytesIO(body))], overrides, MAX_ROWS_BODY_BYTES, notes)) as tables:
            for table in tables:
                check_row_count(count := count + len(table))
                yield table
        return
    parsed = parsing.loads(body, "rows")
    if not isinstance(parsed, dict) or not isinstance(rows := parsed.pop("rows", None), list | parsing.LongArray):
        raise InputError('The body needs the field rows, a list: {"rows": [{"column": value, ...}, ...]}.')
    if parsed:
        validate(RowsToProject, parsed)  # to name the unknown field
    check_row_count(len(rows))
    for part in parsing.slices(rows):
        yield _as_matrix(part, len(encoding.columns)) if len(part) > 1 and encoding.is_numeric else part


def _as_matrix(rows: list[Any], width: int) -> Rows:
    """Lists of numbers are packed three times as fast as NumPy reads them. Any other rows stay as they are."""
    with contextlib.suppress(struct.error, TypeError):
        return np.frombuffer(b"".join(starmap(struct.Struct(f"{width}d").pack, rows))).reshape(-1, width)
    return rows
