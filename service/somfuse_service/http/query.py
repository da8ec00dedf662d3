"""Refuses a query parameter that a route would ignore: an unknown one, or a second value where it takes one."""

from collections import Counter
from functools import lru_cache
from typing import NamedTuple, Self
from urllib.parse import parse_qsl

from fastapi import params
from fastapi.dependencies.utils import field_annotation_is_sequence, get_flat_params
from fastapi.routing import APIRoute

from somfuse._util.messages import format_list
from somfuse.errors import InputError


class Parameters(NamedTuple):
    names: tuple[str, ...]
    repeatable: tuple[str, ...]

    @classmethod
    def of(cls, route: APIRoute) -> Self:
        is_list = {
            field.alias: field_annotation_is_sequence(field.field_info.annotation)
            for field in get_flat_params(route.dependant)
            if isinstance(field.field_info, params.Query) or not isinstance(field.field_info, params.Param)
        }
        return cls(tuple(is_list), tuple(name for name in is_list if is_list[name]))


@lru_cache(maxsize=256)
def check(query_string: bytes, known: Parameters) -> None:
    given = Counter(name for name, _ in parse_qsl(query_string.decode("latin-1"), keep_blank_values=True))
    if unknown := [name for name in given if name not in known.names]:
        raise InputError(
            f"Unknown query parameter: {format_list(unknown)}. This route takes "
            f"{format_list(known.names, 20) or 'none'}."
        )
    if repeated := [name for name, count in given.items() if count > 1 and name not in known.repeatable]:
        raise InputError(f"Repeated query parameter: {format_list(repeated)}. Give one value.")
