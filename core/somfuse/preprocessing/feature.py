"""What numbers, categories and vectors have in common as features."""

import math
from typing import ClassVar, Self

from pydantic import Field

from somfuse._util.options import Options
from somfuse.io.records import Reader, Record


class Feature(Options):
    name: str
    weight: float = Field(default=1.0, gt=0)
    scale: float = Field(default=1.0, gt=0)

    stored_as: ClassVar[dict[str, str]] = {"kind": "kind", "name": "name", "weight": "weight", "scale": "scale"}
    """Each field's key in the stored format."""

    @property
    def gain(self) -> float:
        return math.sqrt(self.weight) / self.scale

    def store(self) -> Record:
        return {self.stored_as[field]: value for field, value in self.model_dump().items()}

    @classmethod
    def load(cls, record: Reader) -> Self:
        return record.build(lambda: cls(**{field: record[key] for field, key in cls.stored_as.items()}))
