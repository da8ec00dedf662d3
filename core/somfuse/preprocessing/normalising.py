"""Cosine and correlation distance. Between rows of unit length, Euclidean distance ranks as they do."""

import numpy as np

from somfuse._util.arrays import Floats
from somfuse.preprocessing.options import Distance


def normalise(block: Floats, distance: Distance | None) -> tuple[Floats, Floats]:
    """Scales each row of a dimensions × rows block to unit length, in place, and gives the offsets and lengths.

    For `correlation`, a row first loses its mean. Its length is stretched to make up for missing values. A row of
    zeros has no direction, and stays at the origin.
    """
    present = np.isfinite(block)
    is_whole = bool(present.all())
    counts = len(block) if is_whole else np.maximum(np.count_nonzero(present, axis=0), 1)
    known = block if is_whole else np.where(present, block, 0)
    peaks = np.maximum(known.max(0), -known.min(0)).clip(1e-300)  # in these units, no square overflows or vanishes
    known /= peaks
    offsets = np.zeros(len(peaks))
    if distance == "correlation":
        np.subtract(known, offsets := known.sum(0) / counts, out=known, where=is_whole or present)
    lengths = np.sqrt(np.einsum("ij,ij->j", known, known) * len(block) / counts)
    np.multiply(known, 1 / np.where(lengths > 0, lengths, 1), out=block, where=is_whole or present)
    return offsets * peaks, lengths * peaks
