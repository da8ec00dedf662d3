"""Lists, newest first, a page at a time."""

from dataclasses import dataclass
from typing import Annotated, Any, Generic, TypeVar

from fastapi import Depends, Query
from pydantic import BaseModel, Field
from sqlalchemy import select

from somfuse_service.http.dependencies import AppDatabase

T = TypeVar("T")


class Page(BaseModel, Generic[T]):
    items: list[T]
    next: str | None = Field(description="The `cursor` of the next page, or null on the last")


@dataclass
class Window:
    database: AppDatabase
    cursor: Annotated[str | None, Query(description="`next` of the page before")] = None
    limit: Annotated[int, Query(ge=1, le=1000)] = 100

    def of(self, table: Any, **wanted: object) -> dict[str, Any]:
        """A `Page` of the rows that have these values, where None stands for any. Their ids come from `new_id`."""
        query = select(table).filter_by(**{name: value for name, value in wanted.items() if value is not None})
        if self.cursor:
            query = query.where(table.id < self.cursor)
        with self.database.reading() as session:
            found = session.scalars(query.order_by(table.id.desc()).limit(self.limit + 1)).all()
        return {"items": found[: self.limit], "next": found[-2].id if len(found) > self.limit else None}


Paging = Annotated[Window, Depends()]
