"""JSON straight from arrays."""

from typing import Any

import numpy as np
import orjson
from fastapi import Response


def to_json(content: Any) -> bytes:
    """NaN, and whatever is masked, become null."""
    return orjson.dumps(content, default=_listed, option=orjson.OPT_SERIALIZE_NUMPY)


def by_column(columns: dict[str, np.ndarray]) -> dict[str, orjson.Fragment]:
    """Each one as JSON already. Writing many at once would keep the GIL from other requests."""
    return {name: orjson.Fragment(to_json(values)) for name, values in columns.items()}


def json_response(content: Any) -> Response:
    return Response(to_json(content), media_type="application/json")


def _listed(array: np.ndarray) -> list[Any]:
    return array.tolist()
