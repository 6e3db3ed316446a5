"""Tables in text. The layout is decided on the first lines; Polars then parses the rest a block at a time."""

import csv
import io
import re
from collections import Counter, deque
from collections.abc import Callable, Collection, Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import partial
from itertools import islice

import polars as pl
from charset_normalizer import from_bytes

from thermotwin.core.errors import InputError
from thermotwin.core.log import Decision
from thermotwin.formats.layout import SAMPLE_ROWS, Grid, cell_kind, find_table
from thermotwin.formats.options import MOST_LINE, Options
from thermotwin.formats.sources import Source
from thermotwin.formats.table import SPARE, Table

BLOCK = 1 << 21  # characters
BLOCKS_AHEAD = 3  # with fewer, cores stand idle at the start and end of each block
HEAD = 1 << 17
CELL_LINES = 20  # a quote that is still open after these is a stray one
# A log is nearly all digits, which is too little text to tell other code pages from these: they need --encoding.
ENCODINGS = ["utf_8", "cp1252", "latin_1", "utf_16", "utf_32", "utf_16_le", "utf_16_be"]  # the likeliest first
SEPARATORS = {"\t": "tabs", ";": "semicolons", "|": "bars", ",": "commas", "  ": "wide spaces", " ": "spaces"}
# Spaces part cells, except inside quotes, before a unit in brackets, and within a date and its time.
_TOGETHER = r'"[^"\n]*"|(?i:date time)|\d[-/.]\d\d?[-/.]\d+ \d\d?:[\d:.]+(?: [AP]M)?| [(\[][^)\]\n]{0,20}[)\]]'
_GAPS = {" ": re.compile(rf"({_TOGETHER})|[ \t]+"), "  ": re.compile(r'("[^"\n]*")|[ \t]{2,}')}


def text_table(source: Source, head: bytes, options: Options) -> Table:
    fits = from_bytes(head.rstrip(bytes(range(128, 256))), cp_isolation=ENCODINGS, threshold=1)
    encoding = options.encoding or next((e for e in ENCODINGS for fit in fits if e in fit.could_be_from_charset), None)
    if not encoding:
        raise InputError("it is not text, Parquet or a workbook. Export the log as CSV, or name its --encoding.")
    text = _Text(source, encoding)
    lines = text.first_lines(SAMPLE_ROWS + (options.header or 0))
    separator = options.separator or _separator(lines)
    grid = _grid("\n".join(lines), separator)
    extent = find_table(grid, options.header)

    def blocks(numeric: Collection[str]) -> Iterator[pl.DataFrame]:
        schema = {name: pl.Float64 if name in numeric else pl.String for name in (*table.sample.columns, SPARE)}
        parse = partial(_parsed, separator=separator, schema=schema, decimal_comma=table.decimal == ",")
        return _parsed_ahead(parse, text.blocks(table.first_line - 1, extent.width, separator, table.decisions))

    table = Table.within(grid, extent, options.header, blocks)
    table.decimal = {",": ".", ";": ","}.get(separator)
    table.rows = source.stored / (1 + sum(map(len, lines)) / len(lines))
    parted = SEPARATORS.get(separator, repr(separator))
    table.decisions[:0] = [Decision("encoding", encoding, "--encoding"), Decision("separator", parted, "--separator")]
    return table


@dataclass
class _Text:
    source: Source
    encoding: str

    def pieces(self, size: int) -> Iterator[str]:
        """Whole rows, and at last whatever follows the final line end."""
        with self.source.open() as file:
            stream = io.TextIOWrapper(file, self.encoding, errors="replace")
            total = 0
            while text := stream.read(size):
                text += _rest_of_row(stream, inside='"' in text and text.count('"') % 2 == 1)
                self.source.check_size(total := total + len(text))
                for padding in filter(text.__contains__, "\ufeff\0\x1a"):  # a power cut leaves NULs; DOS, a Ctrl-Z
                    text = text.replace(padding, "")
                if any(text.find("\n", at, at + MOST_LINE) < 0 for at in range(0, len(text) - MOST_LINE, HEAD)):
                    raise InputError(
                        f"a line is longer than the limit of {MOST_LINE:,} characters. Write one row a line."
                    )
                cut = text.rfind("\n") + 1
                yield from filter(None, (text[:cut], text[cut:]))

    def first_lines(self, count: int) -> list[str]:
        lines: list[str] = []
        size = 0
        for piece in self.pieces(HEAD):
            lines += piece.removesuffix("\n").split("\n", count)
            size += len(piece)
            if len(lines) >= count or (size > HEAD and len(lines) > 300) or size > 16 * MOST_LINE:
                break
        if not any(map(str.strip, lines)):
            raise InputError("it is empty. Export the log again.")
        return lines[:count]

    def blocks(self, skip: int, width: int, separator: str, decisions: list[Decision]) -> Iterator[str]:
        before = ""
        for piece in self.pieces(BLOCK):
            if skip:
                lines = piece.split("\n", skip)
                skip -= len(lines) - 1
                piece = "" if skip else lines[-1]
            if piece.endswith("\n"):
                before = piece[-20_000:]
            elif _cut_short(
                [row for row in _grid(before, separator)[-20:] if any(row)], _grid(piece, separator), width
            ):
                decision = Decision(
                    "rows", f"the last line is cut short, and was left out: {piece[:60]!r}", doubtful=True
                )
                decisions += [decision] * (decision not in decisions)
                continue
            if piece and not piece.isspace():
                yield piece


def _parsed_ahead(parse: Callable[[str], pl.DataFrame], blocks: Iterator[str]) -> Iterator[pl.DataFrame]:
    """Polars parses the next blocks while the caller works on this one."""
    with ThreadPoolExecutor(BLOCKS_AHEAD) as pool:
        begun = (pool.submit(parse, block) for block in blocks)
        parsing = deque(islice(begun, BLOCKS_AHEAD))
        while parsing:
            parsing.extend(islice(begun, 1))
            yield parsing.popleft().result()


def _delimiter(separator: str) -> str:
    return "\t" if separator in _GAPS else separator


def _spaced(text: str, separator: str) -> str:
    """With a tab for each gap, where spaces part the cells. A serial monitor parts its own stamp by an arrow."""
    if " -> " in text[:200]:
        text = re.sub(r"(?m)^([\d:.]+) -> ", lambda stamp: stamp[1] + separator, text)
    if separator not in _GAPS:
        return text
    return _GAPS[separator].sub(lambda gap: gap[1] or "\t", re.sub(r"(?m)^[# \t]+", "", text))


def _grid(text: str, separator: str) -> Grid:
    return _rows(_spaced(text, separator), _delimiter(separator))


def _rest_of_row(stream: io.TextIOWrapper, inside: bool) -> str:
    """Up to the next line end outside quotes."""
    rest = ""
    for _ in range(CELL_LINES):
        rest += stream.readline(MOST_LINE + HEAD)
        if inside == (rest.count('"') % 2 == 1):
            break
    return rest


def _cut_short(before: Grid, last: Grid, width: int) -> bool:
    """A last line with no line end lacks cells, or ends in a stump of a number."""
    if len(last) != 1 or not before or cell_kind(last[0][0]) == "w" != cell_kind("".join(before[-1][:1])):
        return False
    if len(last[0]) < min(width, *map(len, before[1:] or before)):
        return any(last[0])
    earlier = [row[-1] for row in before[1:] if len(row) == len(last[0]) > 0]
    if len(earlier) < 3 or not last[0][-1] or any(cell_kind(cell) != "n" for cell in earlier):
        return False
    return all(len(last[0][-1]) < len(re.split("[.,]", cell)[0]) for cell in earlier) or last[0][-1][-1] in ".,-"


def _rows(text: str, delimiter: str) -> Grid:
    """A row for each line: a quoted cell that spans lines leaves empty rows. A stray quote ends with its line."""
    lines = text.removesuffix("\n").split("\n")
    grid: Grid = []
    while len(grid) < len(lines):
        line = lines[len(grid)]
        row, used = (
            _quoted_row(lines[len(grid) : len(grid) + CELL_LINES], delimiter)
            if '"' in line
            else (line.split(delimiter), 1)
        )
        grid += [[cell.strip() for cell in row], *([] for _ in range(used - 1))]
    return grid


def _quoted_row(lines: list[str], delimiter: str) -> tuple[list[str], int]:
    if [cell_kind(line.split(delimiter)[0].strip('"')) for line in lines[:2]] in (["n", "n"], ["t", "t"]):
        lines = lines[:1]  # the next line is a row of readings, whatever the quotes say
    for some, strict in ((lines, True), (lines[:1], False)):
        reader = csv.reader((line + "\n" for line in some), delimiter=delimiter, skipinitialspace=True, strict=strict)
        try:
            return next(reader), reader.line_num
        except csv.Error:
            continue
    return lines[0].split(delimiter), 1


def _separator(lines: list[str]) -> str:
    """The one that puts most digits into cells that are numbers or times, and then gives most rows the same width."""
    lines = [line for line in lines if line.strip()]
    some = "\n".join(line[:2000] for line in lines[:3] + lines[3 :: 1 + len(lines) // 30])
    if declared := re.fullmatch(r'"?sep=([\t;,|])"?', lines[0]):
        return declared[1]

    def merit(separator: str) -> tuple[float, int, bool]:
        rows = _grid(some, separator)
        digits = sum(sum(map(str.isdigit, cell)) for row in rows for cell in row if cell_kind(cell) in "nt")
        width, alike = Counter(map(len, rows)).most_common(1)[0]
        return digits * (0.6 if separator in _GAPS else 1), alike, width > 1  # spaces also find numbers in prose

    return max((separator for separator in SEPARATORS if separator in some or separator == "\t"), key=merit)


def _points(frame: pl.DataFrame) -> float:
    return sum(
        float(column.str.count_matches(".", literal=True).sum()) for column in frame if column.dtype == pl.String
    )


def _parsed(block: str, separator: str, schema: Mapping[str, type[pl.DataType]], decimal_comma: bool) -> pl.DataFrame:
    """As numbers if every cell allows it; else as text; and line by line if quotes are out of place."""
    block, delimiter = _spaced(block, separator), _delimiter(separator)
    as_text = dict.fromkeys(schema, pl.String)
    for types in () if _odd_quotes(block, delimiter) else (schema, as_text):
        try:
            frame = pl.read_csv(
                block.encode(),
                has_header=False,
                schema=types,
                separator=delimiter,
                decimal_comma=decimal_comma,
                truncate_ragged_lines=True,
                extra_columns="ignore",
                missing_columns="insert",
            )
        except pl.exceptions.PolarsError:
            continue
        if '"' in block and len(frame) < block.count("\n"):
            break
        if types is as_text or not decimal_comma or block.count(".") == _points(frame):  # it reads 1.234 as 1,234
            return frame
    rows = [[cell or None for cell in row] + [None] * (len(schema) - len(row)) for row in _rows(block, delimiter)]
    return pl.DataFrame([row[: len(schema)] for row in rows], as_text, orient="row")


def _odd_quotes(block: str, delimiter: str) -> bool:
    """A cell that is one quote makes Polars panic, and it does not see a quote that follows a space."""
    if '"' not in block:
        return False
    flat = f"\n{block}\n".replace("\n", delimiter)
    return f'{delimiter}"{delimiter}' in flat or f'{delimiter} "' in flat
