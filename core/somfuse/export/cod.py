"""SOM_PAK's codebook files, out and in.

After a header of "dimension topology x-size y-size neighbourhood" comes a line for each unit, x running fastest, with
its weights and then any labels. Odd hexagonal rows lie half a unit to the right. Both are as on our own lattices.
"""

import re
from dataclasses import replace

import numpy as np

from somfuse._util import limits
from somfuse._util.arrays import Floats
from somfuse._util.messages import format_list
from somfuse.errors import InputError
from somfuse.evaluation.metrics import label_votes
from somfuse.maps import Lattice
from somfuse.maps.map import Map
from somfuse.model import Model
from somfuse.prediction.label import Labels
from somfuse.preprocessing import Encoding
from somfuse.preprocessing.number import Number

_HEADER = re.compile(r"([1-9]\d{0,8}) (hexa|rect) ([1-9]\d{0,8}) ([1-9]\d{0,8})(?: (?:bubble|gaussian)\b.*)?")
_NAMES = "#n "
"""The SOM Toolbox's comment for the names of the columns."""


def to_cod(model: Model) -> bytes:
    """Only for a map on which the unit nearest to a row, in the table's own units, is its BMU."""
    lattice, encoding = model.map.topology, model.encoding
    numbers = [column for column in encoding.scalars if isinstance(column, Number)]
    if not isinstance(lattice, Lattice):
        raise _refusal("holds only a lattice, but this map is a graph")
    if lattice.wrap:
        raise _refusal("holds only a flat lattice, but this one is wrapped")
    if encoding.normalised:
        raise _refusal("holds only maps of Euclidean distance")
    if model.map.winner != "distance":
        raise _refusal("lets the nearest unit win, but here the most active does")
    if categories := [column.name for column in encoding.columns if column.kind == "category"]:
        raise _refusal(f"holds only numbers, but this map has categories: {format_list(categories)}")
    if boxes := [number.name for number in numbers if number.is_tick_box]:
        raise _refusal(f"cannot say that a blank in {format_list(boxes)} is 0")
    if len({number.gain for number in numbers}) > 1 or any(number.transform for number in numbers):
        raise InputError(
            "A .cod file cannot hold this map's scaling, weights or transforms, so its rows would land on other units. "
            "Export it as json or onnx, or scale the table yourself and train with preprocess.scale none."
        )
    weights = np.column_stack(list(encoding.decode(model.map.codebook).values()))
    lines = [
        f"{len(numbers)} {'hexa' if lattice.kind == 'hex' else 'rect'} {lattice.cols} {lattice.rows} gaussian",
        _NAMES + " ".join(_one_word(number.name) for number in numbers),
    ]
    for unit, row in enumerate(weights.tolist()):
        if model.labels and model.hits[unit]:
            row.append(_one_word(model.labels.classes[model.labels.shares[unit].argmax()]))
        lines.append(" ".join(map(str, row)))
    return "".join(f"{line}\n" for line in lines).encode()


def from_cod(data: bytes) -> Model:
    lines = [line.decode("utf-8-sig", "replace").strip() for line in data.splitlines()]
    entries = [(number, line) for number, line in enumerate(lines, 1) if line and not line.startswith("#")]
    width, lattice = _header(entries[0][1] if entries else "")
    if len(entries) - 1 != lattice.rows * lattice.cols:
        raise _damage_error(
            f"its header promises {lattice.rows * lattice.cols:,} units, but it has {len(entries) - 1:,}"
        )
    units = [_unit(number, line, width) for number, line in entries[1:]]
    weights = np.array([row for row, _ in units])

    notes = [
        "Imported from a SOM_PAK codebook, so it has no hits, members, measures or calibration for anomalies.",
        "The file holds no scaling: send rows scaled as the map's training rows were.",
    ]
    encoding = Encoding.identity(_names(lines, width), np.median(weights, axis=0))
    codebook, faults = encoding.encode(weights)
    if faults:
        raise _damage_error("some of its weights are too large")
    map = Map(codebook, lattice, dimension_weights=encoding.dimension_weights.astype(np.float64))
    labels = _labels(map, encoding, [words for _, words in units])
    return replace(Model.of_codebook(encoding, map, notes), heads={labels.name: labels} if labels else {})


def _one_word(value: object) -> str:
    return "_".join(str(value).split()) or "_"


def _refusal(reason: str) -> InputError:
    return InputError(f"A .cod file {reason}. Export it as json or onnx.")


def _damage_error(fault: str) -> InputError:
    return InputError(f"The codebook is damaged: {fault}.")


def _header(line: str) -> tuple[int, Lattice]:
    if not (header := _HEADER.fullmatch(" ".join(line[:200].lower().split()))):
        raise InputError(
            "This is not a SOM_PAK codebook, whose first line is like '16 hexa 5 4 bubble': the number of columns, "
            "hexa or rect, and the units across and down."
        )
    width, cols, rows = int(header[1]), int(header[3]), int(header[4])
    if width > limits.MAX_COLUMNS or not 2 <= rows * cols <= limits.MAX_UNITS:
        raise InputError(
            f"The codebook has {rows * cols:,} units of {width:,} columns, but a map has from 2 to "
            f"{limits.MAX_UNITS:,} units and at most {limits.MAX_COLUMNS:,} columns."
        )
    return width, Lattice(rows, cols, "hex" if header[2] == "hexa" else "rect")


def _unit(number: int, line: str, width: int) -> tuple[Floats, list[str]]:
    words = line.split()
    try:
        weights = np.array(words[:width], np.float64)
    except ValueError:
        weights = np.empty(0)
    if len(weights) < width or not np.isfinite(weights).all():
        raise _damage_error(f"line {number} should start with {width} finite numbers, but is {format_list([line])}")
    return weights, words[width:]


def _names(lines: list[str], width: int) -> list[str]:
    """As the columns of a file without a header are named, unless the codebook names each one."""
    given = next((line.split()[1:] for line in lines if line.startswith(_NAMES)), [])
    return given if len(given) == len(set(given)) == width else [f"column_{at + 1}" for at in range(width)]


def _labels(map: Map, encoding: Encoding, words: list[list[str]]) -> Labels | None:
    classes = sorted({word for some in words for word in some})
    if not classes:
        return None
    if len(classes) > limits.MAX_CLASSES:
        raise InputError(f"The codebook has {len(classes):,} labels, but at most {limits.MAX_CLASSES:,} are allowed.")
    place = {word: at for at, word in enumerate(classes)}
    units, labels = np.array([(unit, place[word]) for unit, some in enumerate(words) for word in some]).T.copy()
    return Labels.of_units(classes, map, encoding, label_votes(map, units, labels))
