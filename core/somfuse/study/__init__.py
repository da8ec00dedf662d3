"""Cross-validated comparisons of algorithms, fusions and ensemble sizes."""

from somfuse.study.folds import check, memory, prepare, run
from somfuse.study.results import FoldResult, Spread, StudyResult, StudyRow
from somfuse.study.spec import StudySpec

__all__ = ["FoldResult", "Spread", "StudyResult", "StudyRow", "StudySpec", "check", "memory", "prepare", "run"]
