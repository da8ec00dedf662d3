"""What the dataset routes take and give."""

from datetime import datetime
from typing import Annotated

from pydantic import AliasChoices, BaseModel, Field

from somfuse._util.limits import MAX_FILES
from somfuse._util.options import Options
from somfuse._util.parsing import ColumnType
from somfuse.preprocessing.options import Columns

Whole = Annotated[int, Field(strict=True, ge=-(2**53), le=2**53)]


class Column(BaseModel):
    name: str
    type: ColumnType = Field(description="What the column holds, not its role: ids and class codes can be numbers")
    missing: int = Field(description="How many of its values are missing")


class Dataset(BaseModel):
    id: str
    name: str
    created_at: datetime = Field(validation_alias=AliasChoices("created_at", "written_at"))
    rows: int
    columns: list[Column]
    notes: list[str] = Field(description="What the reader skipped or decided")


class Roles(BaseModel):
    columns: Columns
    notes: list[str]


class Rows(BaseModel):
    columns: dict[str, list[int | float | str | list[float | None] | None]] = Field(
        description="Each column's values in this page; a missing value is null",
        examples=[{"age": [34, 51, None], "region": ["north", "south", "north"]}],
    )
    rows: int = Field(description="How many rows the whole dataset has")


class ConcatPart(Options):
    dataset_id: str
    values: dict[Annotated[str, Field(min_length=1, max_length=200)], str | Whole | float] = {}
    """Constant columns to add, such as the sample or the group. They are not features by default."""


class Concat(Options):
    name: str | None = Field(default=None, max_length=200, pattern="^[^\x00]*$")
    parts: list[ConcatPart] = Field(min_length=1, max_length=MAX_FILES)
