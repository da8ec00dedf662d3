"""What a feature provides to have its work run as a job."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import Generic, Protocol, TypeVar, get_args

from pydantic import BaseModel
from sqlalchemy.orm import Session

from somfuse._util.progress import Progress
from somfuse_service.db.engine import Database

Request = TypeVar("Request", bound=BaseModel)

Store = Callable[[Session], BaseModel]
"""Writes what a job made, in the transaction that ends the job, and returns the job's result."""


@dataclass(frozen=True)
class Accepted(Generic[Request]):
    request: Request
    """What workers get, with each reference resolved to an id."""
    needs: Sequence[str]
    """The ids of the datasets and maps that cannot be deleted until the job ends."""
    memory: int
    """About how many bytes the work takes at its peak."""
    seconds: float
    """About how long it takes on one core. Within a factor of three is close enough to choose its queue."""


class Work(Protocol):
    """Independent parts and a last step. Any of them may run again, on any worker, and must give the same."""

    parts: int

    def part(self, index: int, progress: Progress) -> bytes: ...

    def finish(self, parts: Iterable[bytes], progress: Progress) -> Store: ...


@dataclass(frozen=True)
class Kind(Generic[Request]):
    request: type[Request]
    """Has a field `kind`, a Literal of this kind's name."""
    result: type[BaseModel]
    check: Callable[[Session, Request], Accepted[Request]]
    """Refuses, quickly, all that can be refused at submission."""
    load: Callable[[Database, Request], Work]
    """Reads what the work needs, once in each process that takes part."""

    @property
    def name(self) -> str:
        return get_args(self.request.model_fields["kind"].annotation)[0]
