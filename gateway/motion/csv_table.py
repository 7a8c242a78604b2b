"""Named columns from a CSV file as people and spreadsheets save it."""

import csv
import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pyarrow
import pyarrow.csv
from numpy.typing import NDArray

from engines.errors import KinegateError
from engines.layout import Float64

_HEAD_BYTES = 65_536
_DELIMITERS = ",;\t"
_ISO_DATE = re.compile(r"\d{4}-\d\d-\d\d")
_ISO_ZONE = re.compile(r".{16}.*(Z|[+-]\d\d(:?\d\d)?)")
_ARROW_VALUE_ERROR = re.compile(r"column #(\d+): Row #(\d+): .*?('.*')", re.DOTALL)
_ARROW_WIDTH_ERROR = re.compile(r"Row #(\d+): Expected (\d+) columns, got (\d+)")

TIME, NUMBER, TEXT = "time", "number", "text"
_EXPECTED = {
    TIME: "seconds, or ISO 8601 such as 2027-01-02T08:15:04.250Z, the same way in every row",
    NUMBER: "a plain number",
    TEXT: "UTF-8 text",
}


class _Header(NamedTuple):
    line: int
    delimiter: str
    names: list[str]
    rows_below: list[list[str]]


class Table:
    """`columns` maps each name to TIME, NUMBER or TEXT. Other columns are passed over."""

    def __init__(
        self, path: Path, columns: Mapping[str, str], optional: Sequence[str] = ()
    ) -> None:
        self.path = path
        content = path.read_bytes()
        header = self._find_header(content, [name for name in columns if name not in optional])
        self._header_line = header.line
        self._blank_lines: list[int] = []
        self._table = self._parse(content, header, columns)

    def error(self, row: int, problem: str) -> KinegateError:
        line = self._header_line + 1 + row
        for blank in self._blank_lines:
            line += blank <= line
        return KinegateError(f"{self.path}, line {line}: {problem}")

    def numbers(self, name: str) -> NDArray[Any]:
        """NaN where the cell is empty."""
        numbers: NDArray[Any] = self._table[name].to_numpy()
        return numbers

    def seconds(self, name: str) -> Float64:
        """As written or, for dates, since 1970. A date with no zone is taken as UTC."""
        times = self.numbers(name)
        if times.dtype.kind == "M":
            times = (times - np.datetime64(0, "s")) / np.timedelta64(1, "s")
        return times

    def texts(self, name: str) -> tuple[list[str], NDArray[Any]]:
        """The distinct texts, trimmed, and each row's index into them."""
        column = self._table[name].combine_chunks()
        return [text.strip() for text in column.dictionary.to_pylist()], column.indices.to_numpy()

    def _skip_if_blank(self, row: Any) -> str:
        if row.text.strip(_DELIMITERS + " "):
            return "error"
        self._blank_lines.append(row.number)
        return "skip"

    def _find_header(self, content: bytes, required: list[str]) -> _Header:
        head = content[:_HEAD_BYTES].splitlines()
        lines = [line.decode("utf-8-sig", errors="replace").replace("\0", " ") for line in head]
        nearest: set[str] = set()
        for number, line in enumerate(lines[:100], start=1):
            for delimiter in _DELIMITERS:
                names = [
                    n.strip('" \t\xa0').lower()
                    for n in next(csv.reader([line], delimiter=delimiter))
                ]
                if set(required) <= set(names):
                    rows = csv.reader(lines[number:], delimiter=delimiter)
                    return _Header(
                        number, delimiter, names, [row for row in rows if "".join(row).strip()]
                    )
                nearest = max(nearest, set(required) & set(names), key=len)
        missing = ", ".join(name for name in required if name not in nearest)
        raise KinegateError(
            f"{self.path}: found no header with {missing}. "
            f"Save the file as UTF-8 CSV with the columns {','.join(required)}."
        )

    def _parse(self, content: bytes, header: _Header, columns: Mapping[str, str]) -> Any:
        if repeated := [name for name in columns if header.names.count(name) > 1]:
            raise KinegateError(f"{self.path}: the column {repeated[0]} stands twice. Remove one.")
        if not header.rows_below:
            raise KinegateError(f"{self.path}: there are no rows below the header.")
        first_row = dict(zip(header.names, header.rows_below[0], strict=False))
        decimal_comma = any(
            re.fullmatch(r"\s*-?\d+,\d+\s*", c) for r in header.rows_below for c in r
        )
        try:
            return pyarrow.csv.read_csv(
                pyarrow.BufferReader(_whole_rows(content, header)),
                # Arrow numbers the rows in its errors only when it reads them on one thread.
                pyarrow.csv.ReadOptions(
                    use_threads=False, skip_rows=header.line, column_names=header.names
                ),
                pyarrow.csv.ParseOptions(
                    delimiter=header.delimiter,
                    ignore_empty_lines=False,
                    invalid_row_handler=self._skip_if_blank,
                ),
                pyarrow.csv.ConvertOptions(
                    column_types={
                        n: _arrow_type(k, first_row.get(n, "")) for n, k in columns.items()
                    },
                    include_columns=list(columns),
                    include_missing_columns=True,
                    decimal_point="," if decimal_comma else ".",
                    null_values=[*pyarrow.csv.ConvertOptions().null_values, " "],
                ),
            )
        except pyarrow.ArrowInvalid as error:
            problem = _plain_words(str(error), header.names, columns)
            raise KinegateError(f"{self.path}, {problem}") from error


def _arrow_type(kind: str, first_cell: str) -> Any:
    if kind == TEXT:
        return pyarrow.dictionary(pyarrow.int32(), pyarrow.string())
    if kind == NUMBER:
        return pyarrow.float32()
    if not _ISO_DATE.match(first_cell):
        return pyarrow.float64()
    return pyarrow.timestamp("ns", "UTC" if _ISO_ZONE.fullmatch(first_cell) else None)


def _whole_rows(content: bytes, header: _Header) -> memoryview:
    """Without a last row that a power failure cut short."""
    end = max(content.rfind(b"\n"), content.rfind(b"\r")) + 1
    cells = content[end:].split(header.delimiter.encode())
    cut = len(cells) < len(header.names) or cells[-1].endswith((b"-", b"\0"))
    return memoryview(content)[: end if cut else None]


def _plain_words(message: str, names: list[str], columns: Mapping[str, str]) -> str:
    if found := _ARROW_VALUE_ERROR.search(message):
        name = names[int(found[1])]
        return f"line {found[2]}: {name} is {found[3][:60]}. Write {_EXPECTED[columns[name]]}."
    if found := _ARROW_WIDTH_ERROR.search(message):
        return (
            f"line {found[1]}: {found[3]} fields, but the header has {found[2]}. Mend or remove it."
        )
    return f"not readable as CSV: {message[:200]}"
