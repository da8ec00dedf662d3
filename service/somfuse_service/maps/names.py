"""Names of maps, aliases and clusterings, and the references made of them. Each must fit in one segment of a path."""

import re
import unicodedata
from typing import Annotated

from pydantic import AfterValidator, Field

MAX_LENGTH = 200
MAX_VERSION = 2**31 - 1

_FORBIDDEN = re.compile(r"[/@\x00-\x1f\x7f-\x9f]+")
MAP_ID = re.compile(r"map_[0-9a-f]{24}")
_RESERVED = re.compile(rf"{MAP_ID.pattern}|\.\.?|")
_VERSION = re.compile(r"[0-9]+")


def normal(name: str) -> str:
    """One spelling for names that look the same, as a file's name does on macOS and on a keyboard."""
    return unicodedata.normalize("NFC", name).strip()


def nearest(text: str) -> str:
    """The usable name that is most like some text, such as the name of a file."""
    name = normal(_FORBIDDEN.sub("-", normal(text))[:MAX_LENGTH])
    return f"map-{name}" if _RESERVED.fullmatch(name) else name


def _usable(name: str) -> str:
    name = normal(name)
    if _FORBIDDEN.search(name):
        raise ValueError("a name cannot hold '/', '@' or a control character")
    if _RESERVED.fullmatch(name):
        raise ValueError("a name cannot be blank, '.' or '..', or look like a map's id")
    return name


def _unlike_a_version(alias: str) -> str:
    if _VERSION.fullmatch(alias):
        raise ValueError("an alias cannot be all digits, which would read as a version")
    return alias


Name = Annotated[str, Field(min_length=1, max_length=MAX_LENGTH), AfterValidator(_usable)]
Id = Annotated[str, Field(max_length=3 * MAX_LENGTH)]
"""An id or a reference in a body. With any limit, pydantic also refuses text that no database could hold."""
AliasName = Annotated[Name, AfterValidator(_unlike_a_version)]
