"""What a file says about a column beyond its values. It travels as the metadata of the column's Arrow field."""

import re

import pyarrow as pa

ROLE, COFACTOR = b"somfuse.role", b"somfuse.cofactor"
TEXT, SOURCE, INDEX, INSTRUMENT = b"text", b"source", b"index", b"instrument"
"""Text as decided by the reader; the file or part that a row came from; a pandas index; no marker, in an FCS file."""


def role(field: pa.Field) -> bytes | None:
    return (field.metadata or {}).get(ROLE)


def cofactor(field: pa.Field) -> float | None:
    """That of the arcsinh which suits a cytometry marker."""
    written = (field.metadata or {}).get(COFACTOR, b"")
    return float(written) or None if re.fullmatch(rb"\d{1,12}(\.\d{1,12})?", written) else None
