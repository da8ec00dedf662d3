"""Which columns a map is made from, and how their values are prepared."""

from collections import Counter
from typing import Annotated, Literal, Self

from pydantic import Field, field_validator, model_validator

from somfuse._util.options import Options
from somfuse.preprocessing.transforms import Transform

Scale = Literal["auto", "standard", "robust", "range", "none"]
Distance = Literal["euclidean", "cosine", "correlation"]


class Columns(Options):
    """The role of each column. What is left unsaid is decided from the table, and told in the notes."""

    features: list[str] | None = Field(default=None, min_length=1)
    """The columns that shape the map. By default, every number, category and vector that has no other role."""
    ignore: list[str] = []
    """Columns to leave out."""
    id: str | None = None
    """The column that names each row. By default, the first identifier."""
    label: str | None = None
    """The column of known classes, which never shapes the map. By default, one named label, class or target."""
    target: str | None = None
    """A column of numbers to predict, which never shapes the map."""
    time: str | None = None
    """The date or number that puts the rows of a time series in order. By default, a date that rises with the rows,
    where neighbouring rows are correlated."""
    series: str | None = None
    """The column that tells several time series apart, such as a machine's name."""
    row_weight: str | None = None
    """The column that says how much each row counts, in training, measures, shares and means. 0 leaves a row out."""
    weights: dict[str, Annotated[float, Field(ge=0, le=1e6)]] = {}
    """How much a feature counts in the squared distance: 1 unless given, and 2 is like having the column twice."""

    @property
    def roles(self) -> dict[str, str]:
        """The column in each role that has one."""
        names = {role: getattr(self, role) for role in ("id", "label", "target", "time", "series", "row_weight")}
        return {role: name for role, name in names.items() if name is not None}

    @property
    def never_features(self) -> set[str]:
        """A time or a series may be listed among the features."""
        return {name for role, name in self.roles.items() if role not in ("time", "series")}

    @model_validator(mode="after")
    def _one_role_each(self) -> Self:
        named = Counter([*(self.features or ()), *set(self.ignore), *self.never_features])
        for name, count in named.items():
            if count > 1:
                raise ValueError(f"column {name!r} is named more than once among features, ignore and the other roles")
        return self


class Preprocess(Options):
    """What is done to numbers before distances are taken. It is stored with the map, so callers send raw rows."""

    scale: Scale = "auto"
    """`auto` is `standard` with transforms chosen for heavy tails. `standard` divides by the standard deviation,
    `robust` by the interquartile range and `range` by the range; `none` keeps the table's own units."""
    transforms: dict[str, Transform] = {}
    """A function to apply to a column before it is scaled, such as `{"CD4": {"kind": "arcsinh", "cofactor": 5}}`."""
    gap_codes: list[float] | dict[str, list[float]] | None = None
    """Missing-value codes, for every column or per column. Found from the data by default; `[]` for none."""
    tick_boxes: list[str] | None = None
    """Columns in which a blank is a value, "not ticked". By default, those of blanks and one word, or blanks and 1."""
    shared_scale: list[str] | None = None
    """Columns in the same units, which are all divided by one number. By default, with `auto`, those that look like
    intensities on one logarithmic scale; `[]` for none."""
    window: int = Field(default=1, ge=1, le=10_000)
    """Features are averaged over this many consecutive rows of a series. Rows that are projected together count as
    consecutive, so a live caller sends its last `window` rows."""
    distance: Distance | None = None
    """With `cosine` only a row's direction counts, and with `correlation` only its shape. They apply to each vector,
    or else to all the numbers together. By default `cosine` if the one feature is a vector of unit length."""

    @property
    def normalises(self) -> bool:
        return self.distance in ("cosine", "correlation")

    def codes_of(self, column: str) -> list[float]:
        return self.gap_codes.get(column, []) if isinstance(self.gap_codes, dict) else self.gap_codes or []

    @field_validator("transforms", mode="before")
    @classmethod
    def _kind_alone(cls, transforms: object) -> object:
        if not isinstance(transforms, dict):
            return transforms
        return {name: {"kind": given} if isinstance(given, str) else given for name, given in transforms.items()}
