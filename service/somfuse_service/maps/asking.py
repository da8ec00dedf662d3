"""What a caller asks about rows, the same online and in a job."""

from typing import TYPE_CHECKING, Annotated, Literal

from pydantic import BeforeValidator, Field

from somfuse._util.options import Options
from somfuse.clustering.clusters import Clustering
from somfuse.model import Model
from somfuse.prediction import projection
from somfuse.preprocessing.reading import Rows
from somfuse.preprocessing.series import History
from somfuse_service.maps.names import Name

if TYPE_CHECKING:
    Include = str
else:
    Include = Literal[projection.INCLUDES]
MOST_NOTES = 20
FalseAlarmRate = Annotated[float, Field(gt=0, lt=1)]
Coverage = FalseAlarmRate


def _split_at_commas(given: object) -> object:
    """A query may give `a,b`, or repeat the parameter, or both."""
    texts = [given] if isinstance(given, str) else given
    if not (isinstance(texts, list) and all(isinstance(text, str) for text in texts)):
        return given
    return [word for word in map(str.strip, ",".join(texts).split(",")) if word]


Includes = Annotated[list[Include], BeforeValidator(_split_at_commas)]


class Asked(Options):
    include: Includes = []
    """The results wanted beyond unit, x, y and distance."""
    clustering: Name | None = None
    """The clustering that `cluster` comes from, if not the map's default one."""
    false_alarm_rate: FalseAlarmRate = projection.FALSE_ALARM_RATE
    """The share of normal rows that `anomaly` may flag."""
    coverage: Coverage = projection.COVERAGE
    """The share of rows whose target lies between `target_low` and `target_high`."""

    def project(
        self, model: Model, clustering: Clustering, rows: Rows, history: History | None = None
    ) -> projection.Projection:
        return projection.project(model, rows, self.include, clustering, self.false_alarm_rate, history, self.coverage)
