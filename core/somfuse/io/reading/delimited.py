"""CSV and other delimited text. Its layout is found from the first lines, and pyarrow splits it a block at a time."""

import csv
import io
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from itertools import islice
from statistics import mode

import numpy as np
import pyarrow as pa
import pyarrow.csv

from somfuse._util import threads
from somfuse.errors import InputError
from somfuse.io.reading import header
from somfuse.io.reading.header import Row, filled, is_value
from somfuse.io.reading.source import Source, counted, piece_bytes, quoted, to_tables

NAMES = {"\t": "tabs", ";": "semicolons", "|": "bars", ",": "commas", " ": "spaces"}
MISSPLIT = re.compile(r"\d\s+(?!\d{3}\b|\d\d?:)[-+.\d]|\.\d+\s+\d{3}\b|\t|,$")
TIMESTAMP = re.compile(r"[-/.\d]+ \d\d?:[-+:.\dZ]+( [AP]M)?")
SPACED_CELL = re.compile(rb'(?:"[^"]*"?)+|\S+')
HEAD_LINES, HEAD_CHARACTERS = 100, 64 << 10
MAX_LINE, MOST_UNEVEN = 16 << 20, 100

csv.field_size_limit(1 << 30)


def read(source: Source) -> Iterator[pa.Table]:
    raw, told = _read_head(source), source.overrides
    lines = [line.lstrip("\ufeff") for line in raw]
    source.delimiter = delimiter = told.delimiter or _find_delimiter(lines[max(0, (told.header or 0) - 1) :])
    if not told.delimiter and delimiter != ",":
        source.note(f"Split the lines at {NAMES[delimiter]}; delimiter= names another mark.")
    # Spaces are kept where they can be, since those after its commas tell a title from the header.
    rows = list(_split(lines, delimiter, skip_spaces=any(' "' in line for line in lines)))
    names, start = header.find(_regroup_words(rows, lines) if delimiter == " " else rows, source)
    remaining = iter(lines)
    list(islice(_split(remaining, delimiter), start))
    above = len(lines) - len(list(remaining))
    names = _widen(source, names, [row for row in rows[start:] if filled(row)], lines[above:])
    if not any(names) and told.header is None and told.delimiter is None and start and len(rows[start - 1]) == 1:
        _refuse_split_decimals(rows[start - 1][0], [",".join(row) for row in rows[start:] if filled(row)], source)
    source.file.seek(len("".join(raw[:above]).encode()))
    blocks = threads.stream(lambda block: _split_block(block, delimiter, names), _read_blocks(source, len(names)))
    return header.drop_non_data(source, _mend(source, blocks, names))


def _read_head(source: Source) -> list[str]:
    text, lines, size, written = source.text("utf-8", newline=""), list[str](), 0, -(source.overrides.header or 0)
    while size < 2 * MAX_LINE and len(lines) <= 20_000 and (line := text.readline(MAX_LINE)):
        if len(line) == MAX_LINE:
            raise InputError(f"Line {len(lines) + 1} is longer than the limit of {MAX_LINE:,} characters.")
        lines.append(line)
        size, written = size + len(line), written + bool(line.strip(",;| \t\r\n") and line[0] not in "#%")
        if written >= (HEAD_LINES if size < HEAD_CHARACTERS else HEAD_LINES // 4):
            break
    return lines


def _split(lines: Iterable[str], delimiter: str, skip_spaces: bool = True) -> Iterator[list[str]]:
    """The delimiter " " stands for any run of spaces and tabs. If spaces are skipped, a quote may follow them."""
    if delimiter == " ":
        lines, skip_spaces = (line.replace("\t", " ").strip() + "\n" for line in lines), True
    return csv.reader(lines, delimiter=delimiter, skipinitialspace=skip_spaces)


def _find_delimiter(lines: Sequence[str]) -> str:
    """The one that gives rows of equal width and leaves the most numbers whole."""
    lines = [line for line in lines if line.strip() and not line.startswith(("# ", "% "))]
    fits = {mark: _fit(lines, mark) for mark in NAMES if any(mark in line for line in lines)}
    # Prose and timestamps split at spaces too, so spaces must do better than every other mark.
    evenness, numbers = spaces = fits.pop(" ", (0, 0))
    is_best = all(evenness >= rival[0] and numbers > rival[1] for rival in [(0.5, 0.0), *fits.values()])
    if is_best and (lines[1:] or not fits) and not TIMESTAMP.fullmatch(lines[-1].strip()):
        fits[" "] = spaces
    best = max(fits, key=lambda mark: sum(fits[mark]), default="")
    # One column is left whole by a mark that it lacks.
    return best if best and fits[best][0] else next((mark for mark in ",;\t|" if mark not in fits), ",")


def _fit(lines: Sequence[str], delimiter: str) -> tuple[float, float]:
    """The share of rows that have the usual width, and the share of their characters that lie in numbers."""
    rows = [row for row in _split(lines, delimiter) if filled(row)]
    widths = Counter(len(row) for row in rows if len(row) > 1)
    if not widths or (3 * widths.total() <= len(rows) and any(len(row) == 1 for row in rows[-2:])):
        return 0, 0
    width, count = widths.most_common(1)[0]
    cells = [cell for row in [row for row in rows if len(row) == width][-20:] for cell in row[: header.SAMPLED_COLUMNS]]
    whole = sum(len(cell) for cell in cells if is_value(cell) and not MISSPLIT.search(cell))
    return count / len(rows), whole / max(1, sum(map(len, cells)))


def _regroup_words(rows: list[list[str]], lines: Sequence[str]) -> list[list[str]]:
    """Above aligned columns, a name such as `Time (s)` ends only at two spaces, and a sentence is one cell."""
    width = mode([len(row) for row in rows[len(rows) // 2 :] if row] or [1])
    for at, row in enumerate(rows):
        if len(row) == width and 2 * sum(map(is_value, row)) >= width:
            break
        mark, words = (f"{row[0]} ", row[1:]) if row[1:] and row[0] in ("#", "%") else ("", row)
        if len(words) > width and len(names := re.split(r"\s{2,}|\t", lines[at].lstrip("#% ").strip())) == width:
            words = names
        elif words and (not width - 1 <= len(words) <= width or re.search(r"[a-z]{4}[.:]$", words[-1])):
            words = words if len(words) == width and any(map(is_value, words)) else [" ".join(words)]
        rows[at] = [mark + word for word in words[:1]] + words[1:]
    return rows


def _widen(source: Source, names: list[str], body: Sequence[Row], lines: Sequence[str]) -> list[str]:
    """A name for each cell of a row; empty where the header has none."""
    is_one_short = all(len(row) == len(names) + 1 for row in body) and any(row[-1].strip() for row in body)
    # Between commas, the extra cell may come from a decimal comma, unless R has quoted the row names.
    is_clear = source.delimiter != "," or all(line.startswith('"') for line in lines[:1])
    if names and is_one_short and is_clear and len({row[0] for row in body}) == len(body):
        source.note("The header is one name short, so the first column was taken for row names.")
        return ["", *names]
    if not body or (names and any(filled(row[len(names) :]) for row in body)):
        return names or [""]
    width = mode(map(len, body))
    return [*names, *[""] * width][: max(_named_width(names), width)]


def _named_width(names: Sequence[str]) -> int:
    return max((at + 1 for at, name in enumerate(names) if name), default=0)


def _refuse_split_decimals(title: str, body: Sequence[str], source: Source) -> None:
    if source.delimiter == "," and body and all(re.fullmatch(r"-?[\d.]+(,\d+)?", line) for line in body):
        raise InputError(
            f"Row {source.first_line}, {quoted(body[0])}, may be one number in the column {quoted(title)} or two "
            "under a title. Say delimiter=semicolon for one, or delimiter=comma for two."
        )


def _read_blocks(source: Source, width: int) -> Iterator[bytearray]:
    """Each ends with a line break that lies outside quotes."""
    start = f"[{re.escape(source.delimiter or ',')}\r\n]"
    # Text without quotes, a quoted cell, which may follow a space, or a quote within a cell.
    closed = re.compile(
        rf'(?:[^"]++|(?:^|(?<={start})|(?<={start} ))"(?:[^"]++|"")*+"|(?!^)(?<!{start})(?<!{start} )")*+'.encode()
    )
    file, size = source.file, piece_bytes(width)
    offset, stop = file.tell(), file.seek(0, io.SEEK_END)
    while offset < stop:
        file.seek(offset)
        file.readinto(block := bytearray(min(size, stop - offset)))  # type: ignore[attr-defined]
        is_last = offset + len(block) == stop
        end = len(block) if is_last else block.rfind(b"\n") + 1 or block.rfind(b"\r", 0, -1) + 1
        # A last quote that follows a letter or digit cannot have opened a cell.
        while (last := block.rfind(b'"', 0, end)) >= 0 and not block[last - 1 : last].isalnum():
            if (opening := closed.match(block, 0, end).end()) == end:  # type: ignore[union-attr]
                break
            end = max(block.rfind(b"\n", 0, opening), block.rfind(b"\r", 0, opening)) + 1
        if not end and (is_last or size > MAX_LINE):
            file.seek(0)
            line = 1 + sum(file.read(min(size, offset - at)).count(b"\n") for at in range(0, offset, size))
            if b'"' not in block:
                raise InputError(f"Line {line} is longer than the limit of {MAX_LINE:,} characters.")
            raise InputError(f"A quote in row {line} of the file is never closed. Close it, or double it to keep it.")
        del block[end:]
        offset, size = offset + end, size if end else 2 * size
        if end:
            yield block


def _split_block(block: bytes | bytearray, delimiter: str, names: list[str]) -> tuple[pa.Table, dict[int, str]]:
    """The rows that have a cell for each name, and the text of the others by their place in the block."""
    if not block.isascii():
        block.decode()  # refuses what is not UTF-8
    if delimiter == " ":
        cells = (SPACED_CELL.findall(line) if b'"' in line else line.split() for line in bytes(block).splitlines())
        block = b"\n".join(map(b" ".join, cells)) + b"\n"
    elif b' "' in block[:HEAD_CHARACTERS]:
        block = re.sub(rb'(?<![^%s\r\n]) *+("(?:[^"]++|"")*+")' % re.escape(delimiter).encode(), rb"\1", block)
    keys, uneven = list(map(str, range(len(names)))), {}

    def set_aside(row: pyarrow.csv.InvalidRow) -> str:
        uneven[row.number - 1] = row.text
        return "skip"

    table = pyarrow.csv.read_csv(
        pa.py_buffer(block),
        pyarrow.csv.ReadOptions(column_names=keys, block_size=len(block) + 1, use_threads=False),
        pyarrow.csv.ParseOptions(delimiter=delimiter, ignore_empty_lines=False, invalid_row_handler=set_aside),
        pyarrow.csv.ConvertOptions(
            check_utf8=False, column_types=dict.fromkeys(keys, pa.string()), null_values=[""], strings_can_be_null=True
        ),
    )
    return table.rename_columns(names), uneven


def _mend(source: Source, blocks: Iterable[tuple[pa.Table, dict[int, str]]], names: list[str]) -> Iterator[pa.Table]:
    """Puts the uneven rows back in their places, with a cell for each name."""
    line = source.first_line or 1
    for table, uneven in blocks:
        if uneven:
            rows = [_even(source, line + at, text, names) for at, text in uneven.items()]
            places = np.r_[np.delete(np.arange(len(table) + len(rows)), list(uneven)), list(uneven)]
            table = pa.concat_tables([table, *to_tables(rows, names)]).take(places.argsort())
        line += len(table)
        yield table


def _even(source: Source, line: int, text: str, names: list[str]) -> Sequence[str | None]:
    delimiter, width = source.delimiter or ",", len(names)
    row = next(_split([text], delimiter), [])
    if text.startswith("#"):
        source.note("Skipped comment lines, which begin with '#'.")
    if text.startswith("#") or header.RULER.fullmatch(text) or not filled(row):
        row = []
    elif delimiter == "\t" and filled(row) == width and filled(row[width:]):
        source.note("Read repeated tabs as one, in rows that had too many cells.")
        row = [cell for cell in row if cell.strip()]
    elif len(row) < (_named_width(names) or width) or filled(row[width:]):
        if len(row) < width:
            advice = f"It ends before the column {quoted(names[len(row)] or str(len(row) + 1))}: write every cell"
        else:
            advice = f"Put quotes around a cell that contains {delimiter!r}"
        source.uneven[line] = InputError(
            f"Row {line} of the file, {quoted(text)}, has {counted(len(row), 'cell')} where the table has {width:,}. "
            f"{advice}. If the layout was misread, set delimiter=, header= or footer=."
        )
        if len(source.uneven) > MOST_UNEVEN + (source.overrides.footer or 0):
            raise source.uneven[min(source.uneven)]
        row = [text] if delimiter == " " or ": " in row[0] else row
    return [cell or None for cell in row[:width]] + [None] * (width - len(row))
