"""What the map routes take and answer, beyond the core's own types."""

from datetime import datetime
from typing import Annotated, Any

from fastapi import Path, Query
from pydantic import BaseModel, Field

from somfuse._util.options import Options
from somfuse.maps import Lattice
from somfuse_service.maps.names import MAX_VERSION

REF = "A map's id, `name` for its latest version, `name@3` or `name@alias`"

# The examples are about the bundled table, once it is uploaded and trained on under this name.
EXAMPLE_NAME = "customers"
EXAMPLE_ROW = {
    "age": 41,
    "income": 60000,
    "orders_per_year": 45,
    "average_basket": 95,
    "discount_share": 0.25,
    "days_since_order": 6,
    "channel": "web",
}


def path_like(example: object, **options: Any) -> Any:
    """A path parameter that Swagger UI fills in. It skips the examples of a schema."""
    return Path(openapi_examples={"example": {"value": example}}, **options)


Ref = Annotated[str, path_like(EXAMPLE_NAME, description=REF)]
DatasetId = Annotated[str | None, Query(description="By default, the dataset that the map was trained on")]
Cell = float | str | bool | None


class MapInfo(BaseModel):
    id: str
    name: str
    version: int
    aliases: list[str] = Field(description="The aliases that point at this version")
    created_at: datetime
    dataset_id: str | None = Field(description="The dataset trained on, which may since be deleted; null if imported")
    features: list[str]
    units: int
    members: int
    spec: dict[str, Any] | None = Field(
        description="The train job's options with every default resolved; null for an imported codebook"
    )
    notes: list[str] = Field(description="What was decided about the columns, and why")


class AliasTarget(Options):
    version: int = Field(ge=1, le=MAX_VERSION)


class Alias(BaseModel):
    name: str
    alias: str
    version: int
    map_id: str


class ClusteringInfo(BaseModel):
    name: str
    k: int
    default: bool = Field(description="Whether it is used wherever `clustering` is left out")


class UnitTable(BaseModel):
    """Each list but `features` and `edges` has an entry for every unit."""

    features: list[str]
    weights: list[list[Cell]] = Field(description="In the table's own units, with the commonest level of a category")
    shares: dict[str, dict[str, list[float]]] = Field(description="For each category, the share of each level")
    lattice: Lattice | None = Field(description="null for a graph")
    positions: list[tuple[float, float]]
    edges: list[tuple[int, int]] = Field(description="Each pair of neighbours once")
    hits: list[int] = Field(description="How many training rows have it as their best matching unit")
    umatrix: list[float] = Field(description="The mean distance to its neighbours")
    topographic_error: list[float]
    labels: list[Cell] | None = Field(description="The likeliest label; null without labels, and for a member")
    label_probabilities: list[float] | None
    targets: list[float] | None = Field(description="The mean target, or the prediction for a unit of under five rows")
    agreement: list[float] | None = Field(description="How well the members agree on where the unit lies, from 0 to 1")
    note: str | None = Field(description="For a member that only guides the fusion, how it differs from a full map")


class UnitRows(BaseModel):
    columns: dict[str, list[Cell]] = Field(description="The dataset's columns, for the rows that land on the unit")
    row_numbers: list[int] = Field(description="Each row's offset in the dataset, from 0")
    distances: list[float]
    next: str | None = Field(description="The `cursor` of the next page, or null on the last. Pages may be short")
