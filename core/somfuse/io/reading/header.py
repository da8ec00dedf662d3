"""Finding the header among the first rows of a sheet or a delimited file."""

import re
from collections.abc import Iterable, Iterator, Sequence
from itertools import accumulate, pairwise
from statistics import median_high
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from somfuse.errors import InputError
from somfuse.io.reading import dates
from somfuse.io.reading.column import trim
from somfuse.io.reading.source import Source, check_width, counted, quoted
from somfuse.io.reading.written import MISSING_VALUE

Row = Sequence[str]
VALUE = re.compile(r"[-+−(.,$€£¥₹ ]*\d[-+\d.,:/'’()%$€£¥₹\seETZ]*([AP]M)?|true|false|TRUE|FALSE|True|False")
COMMENT = re.compile(r"[#%]\s")
UNIT = re.compile(r"[-=:$€£¥₹%]*|\(.*\)|\[.*\]")
RULER = re.compile(r"(?=.*[-=_`]{2})[-=_`+|:\s]+")
SAMPLED_COLUMNS = 200


def is_value(cell: str) -> bool:
    """Whether a cell looks like a number, a date or a truth value."""
    return VALUE.fullmatch(cell.strip()) is not None


def filled(row: Row) -> int:
    return sum(map(bool, map(str.strip, row)))


def joined(row: Row) -> str:
    return quoted(" ".join(cell.strip() for cell in row if cell.strip()))


def find(rows: Sequence[Row], source: Source) -> tuple[list[str], int]:
    """The columns' names, if the file gives any, and how many rows come before the data."""
    if not any(map(filled, rows)):
        raise InputError("The file is empty.")
    check_width(max(map(len, rows)))
    if (told := source.overrides.header) is None:
        line, start = FirstRows(rows, source).locate()
    elif told > len(rows):
        raise InputError(f"header={told} lies past the end of the file, which has {counted(len(rows), 'row')}.")
    else:
        line, start = told - 1 if told else None, told
    source.first_line = start + 1
    if titles := [row for row in rows[: start if line is None else line] if filled(row)]:
        source.note(f"Skipped {counted(len(titles), 'line')} above the table, from {joined(titles[0])}.")
    if line is None:
        source.note("Found no header, and named the columns by position; header=ROW names the header's row.")
        return [], start
    names = [cell.strip() for cell in rows[line]]
    if names and (re.match(r"#\s(?!of )", names[0]) or (line and _is_comment(names) and _is_comment(rows[line - 1]))):
        names[0] = names[0][1:].strip()
    if line + 1 < start and _completes(rows[line + 1], names):
        names = _join(names, [cell.strip() for cell in rows[line + 1]])
    return names, start


def _completes(second: Row, first: Row) -> bool:
    """Whether a row names a column that the row above it leaves blank, under a name that spans several."""
    spanned = accumulate(map(bool, map(str.strip, first)), max)
    return len(first) == len(second) and any(
        is_spanned and sub.strip() and not top.strip()
        for is_spanned, top, sub in zip(spanned, first, second, strict=True)
    )


def _join(first: Row, second: Row) -> list[str]:
    """Names from two rows. The second counts only where the first spans several columns or is blank."""
    groups = list(accumulate(first, lambda last, name: name or last, initial=""))[1:]
    is_shared = [not top and bool(sub) for top, sub in zip(first, second, strict=True)] + [False]
    return [
        f"{group} {second[at]}".strip() if is_shared[at] or (first[at] and is_shared[at + 1]) else first[at]
        for at, group in enumerate(groups)
    ]


def drop_non_data(source: Source, tables: Iterable[pa.Table]) -> Iterator[pa.Table]:
    """Leaves out empty rows and repeats of the header."""
    rows = empty = 0
    for table in tables:
        blank = _find_rows([""] * table.num_columns, table)
        again: Any = _find_rows(table.column_names, table) if table.num_columns > 1 and any(table.column_names) else []
        if len(again):
            source.note("Skipped rows that repeat the header.")
        if len(dropped := np.union1d(blank, again).astype(int)):
            source.skipped.append(rows + dropped - np.arange(len(dropped)))
            table = table.take(np.delete(np.arange(len(table)), dropped))
        rows, empty = rows + len(table), empty + len(blank)
        yield table
    if empty:
        source.note(f"Skipped {counted(empty, 'row')} without data.")


def _find_rows(wanted: Row, table: pa.Table) -> np.ndarray:
    rows = np.arange(len(table))
    for at, cell in enumerate(wanted):
        cells = table.column(at).take(rows) if at else table.column(0)
        if not len(rows := rows[pc.equal(trim(cells), cell).fill_null(not cell).to_numpy()]):
            break
    return rows


def _is_comment(row: Row) -> bool:
    return COMMENT.match(" ".join(row[:1]) + " ") is not None


class FirstRows:
    """The first rows of a file. The header is the row with words over columns that hold values further down."""

    def __init__(self, rows: Sequence[Row], source: Source) -> None:
        self.rows, self.note = [row[:SAMPLED_COLUMNS] for row in rows], source.note
        self.missing = MISSING_VALUE | {value.lower() for value in source.overrides.missing}
        self.written = [line for line, row in enumerate(self.rows) if filled(row)] or [0]
        self.lines = [line for line in self.written if not _is_comment(rows[line])] or self.written
        body = [self.rows[line] for line in self.lines[len(self.lines) // 2 :]]
        self.usual, self.widest = median_high(map(filled, body)), max(map(filled, body))
        self.valued = [column for column in range(max(map(len, body))) if self._holds_values(body, column)]

    def locate(self) -> tuple[int | None, int]:
        """The header's row, if there is one, and the first row of data."""
        if not self.valued:
            return self._among_words()
        data = next(filter(self._is_full_of_values, self.lines), self.lines[-1])
        headers = [line for line in self.written if line < data and self._may_be_header(line)]
        if not headers:
            return self._without_words(data)
        header = max(headers, key=lambda line: self._likeness(line, data))
        if header - 1 in self.lines and self._is_second_line(header):
            header -= 1
        if self._values(header):
            if self._recurring(header):
                return self._without_words(data)
            self.note(f"Took row {header + 1} for the header, although it has numbers; header=0 makes it data.")
        below = header + 1
        while below < data and (self._is_units(below) or (below == header + 1 and self._is_second_line(below))):
            self.note(f"Took row {below + 1}, {joined(self.rows[below])}, for part of the header; header= keeps it.")
            below += 1
        return header, below

    def _recurring(self, line: int) -> int:
        """How many of a row's words come again further down their column, which a name would not."""
        below = {cell for other in self.lines if other > line for cell in enumerate(self.rows[other])}
        if all(cell in below for cell in enumerate(self.rows[line])) and self.valued:
            return 0  # the header itself, repeated
        return sum(cell in below for cell in enumerate(self.rows[line]) if cell[1].strip() and not is_value(cell[1]))

    def _holds_values(self, body: Sequence[Row], column: int) -> bool:
        cells = [row[column] for row in body if column < len(row) and row[column].strip().lower() not in self.missing]
        return 2 * sum(map(is_value, cells)) >= max(1, len(cells))

    def _cells(self, line: int) -> list[str]:
        """A row's cells in the columns that hold values."""
        return [self.rows[line][column].strip() for column in self.valued if column < len(self.rows[line])]

    def _values(self, line: int) -> int:
        return sum(map(is_value, self._cells(line)))

    def _words(self, line: int) -> int:
        return sum(not is_value(cell) and cell.lower() not in self.missing for cell in self._cells(line))

    def _is_full_of_values(self, line: int) -> bool:
        return filled(self.rows[line]) >= self.usual and self._values(line) > self._words(line)

    def _may_be_header(self, line: int) -> bool:
        row = self.rows[line]
        is_title = filled(row) == 1 < self.usual and bool(row[0].strip())
        is_remark = (line not in self.lines and len(row) < self.usual) or RULER.fullmatch("".join(row))
        return self._words(line) > 0 and 2 * filled(row) >= self.usual and not is_title and not is_remark

    def _likeness(self, line: int, data: int) -> tuple[int, ...]:
        """Orders rows by how much each looks like a header. Of equals, the first is the header."""
        row, after = self.rows[line], self.rows[line + 1]
        is_prose = any(re.match(r" +\S", cell) for cell in row) and not any(cell.startswith(" ") for cell in after)
        fullness, is_adjacent = min(filled(row), self.widest), filled(after) > 0
        fits = len(row) == len(after) or line not in self.lines
        is_last = all(filled(self.rows[other]) and not self._values(other) for other in range(line + 1, data))
        return line in self.lines, not self._values(line), not is_prose, fullness, is_adjacent, fits, is_last

    def _is_second_line(self, line: int) -> bool:
        """Whether a row and the one above it each name columns that the other does not tell apart."""
        first, second = self.rows[line - 1], self.rows[line]
        is_needed = any(top.strip() and not sub.strip() for top, sub in zip(first, second, strict=False))
        is_repeated = len({cell for cell in second if cell.strip()}) < filled(second)
        are_words = not self._values(line) and not self._values(line - 1)
        return are_words and filled(first) > 1 and (is_needed or is_repeated) and _completes(second, first)

    def _is_units(self, line: int) -> bool:
        is_alone = self._words(line) == filled(self.rows[line]) < self.usual
        is_labels = is_alone or self._words(line) > 1 or all(UNIT.fullmatch(cell.strip()) for cell in self.rows[line])
        return line in self.lines and is_labels and not self._values(line)

    def _without_words(self, data: int) -> tuple[int | None, int]:
        first = next(line for line in self.lines if line == data or self._values(line))
        series, *others = (_numbers(self._cells(line)) for line in self.lines if line >= first)
        if _counts_columns(series, others) or self._heads_a_cross_table(first, series):
            self.note(f"Took the numbers in row {first + 1} for column names; header=0 makes them data.")
            return first, first + 1
        while first - 1 in self.lines and self._is_row_of_gaps(first - 1, len(self.rows[first])):
            first -= 1
        return None, first

    def _heads_a_cross_table(self, line: int, series: list[float]) -> bool:
        """Dates above numbers, or rising numbers beside a corner cell that is unlike the row names under it."""
        below = [other for other in self.lines if other > line]
        if len(self.valued) < 2 or len(below) < 3:
            return False
        if all(map(dates.SHAPE.match, self._cells(line)[-2:])):
            return all(len(_numbers(self._cells(other)[-2:])) == 2 for other in below[:3])
        corner, *names = (self.rows[other][0].strip() for other in (line, *below))
        is_unlike = all(re.search(r"\d" if corner else ".", name) for name in names) and not re.search(r"\d", corner)
        is_rising = min(_steps(series), default=0) > 0
        return is_rising and is_unlike and 0 not in self.valued and len(set(names)) == len(names)

    def _is_row_of_gaps(self, line: int, width: int) -> bool:
        row = self.rows[line]
        return len(row) == width and (filled(row) > 1 or (any(self._cells(line)) and not self._words(line)))

    def _among_words(self) -> tuple[int | None, int]:
        """In a table without numbers, the first full row is the header unless its words come again below it."""
        enough = min(self.usual, max(2, self.usual - 1))
        first = next(line for line in self.lines if filled(self.rows[line]) >= enough)
        if 2 * self._recurring(first) > filled(self.rows[first]):
            return None, first
        self.note(f"Took row {first + 1} for the header, with no numbers to tell by; header=0 makes it data.")
        return first, first + 1


def _counts_columns(series: list[float], others: list[list[float]]) -> bool:
    """Whether a row of numbers is a header: a count of the columns, or years or wavelengths unlike the data."""
    steps, data = _steps(series), [number for other in others for number in other]
    if not steps or min(steps) <= 0 or all(_steps(other) == steps for other in others):
        return False
    if series[0] in (0, 1) and set(steps) == {1}:
        has_fractions = not all(number.is_integer() for number in data)
        return len(series) > (1 if has_fractions else 3) + 2 * series[0]
    are_years = all(number.is_integer() and 1800 <= number <= 2100 for number in series)
    is_even = len(series) > 3 and series[0] >= 100 and max(steps) <= 1.2 * min(steps)
    is_apart = 20 * sum(0.9 * series[0] <= number <= 1.1 * series[-1] for number in data) < len(data)
    return (are_years and len(steps) > 1 and set(steps) == {1}) or ((are_years or is_even) and is_apart)


def _numbers(cells: Row) -> list[float]:
    return [float(cell.replace(",", ".")) for cell in cells if re.fullmatch(r"-?\d+([.,]\d+)?", cell)]


def _steps(numbers: Sequence[float]) -> list[float]:
    return [after - before for before, after in pairwise(numbers)]
