"""Recognises an app's CSV file by its first lines, and reads it a part at a time."""

import csv
import logging
import re
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from engines.errors import KinegateError
from engines.layout import AXES, Float64, Kind
from gateway.motion.samples import Samples
from gateway.recordings.csv_table import (
    NUMBER,
    TIME,
    CsvChunk,
    Header,
    first_lines,
    possible_headers,
    read_tables,
)
from gateway.recordings.exports.export import (
    UNITS,
    Counter32,
    Export,
    Unit,
    as_unix_time,
    find_date,
)
from gateway.recordings.exports.layouts import AXIVITY, LAYOUTS, Layout
from gateway.recordings.spool import LONGEST_STEP_BACK_S

log = logging.getLogger(__name__)

# Apps write these with the same columns and units as acceleration. Only their names differ.
_OTHER_COLUMNS = re.compile("gravity|linear|free|mag")
_OTHER_FILES = re.compile(
    r"(^|_)(Gravity|Linear ?Accel\w+|Magnetometer|\w+Uncalibrated|WristMotion|Headphone)(_|$)"
)
_NUMBER = re.compile(r"[-+]?\d{0,30}[.,]?\d{1,30}(e[-+]?\d+)?")
_ISO_DATE = re.compile(r"\d{4}-\d\d-\d\d[t ][\d:.+z-]+")
_TAIL_BYTES = 4096
_AXIVITY_COLUMNS = (
    "time",
    *(f"accel-{axis} (g)" for axis in "xyz"),
    *(f"gyro-{axis} (d/s)" for axis in "xyz"),
)


def recognise_csv(path: Path, lines: list[str]) -> Export | None:
    headers = list(possible_headers(lines))
    for header in headers:
        for layout in LAYOUTS:
            if export := _with_header(path, lines, header, layout):
                return export
    # The rest have no header. Under a line of column names, the same rows would be someone else's.
    for header in headers:
        cells = list(filter(None, header.names))
        if len(cells) > 1 and _start_time(cells[0]) is not None:
            return _empatica(path, lines, header) or _axivity(path, lines, header)
        if len(cells) >= AXES and not any(map(_is_number_or_date, cells)):
            break
    return None


def _with_header(path: Path, lines: list[str], header: Header, layout: Layout) -> Export | None:
    time = next((name for name in header.names if re.fullmatch(layout.time, name)), None)
    readings = [found for name in header.names if (found := re.fullmatch(layout.reading, name))]
    if not time or not readings or (layout.also and layout.also not in header.names):
        return None
    columns: dict[Unit, dict[str, str]] = {}
    for found in readings:
        if unit := _unit(path, layout, found):
            columns.setdefault(unit, {}).setdefault(found["axis"], found.string)
    sensors: dict[Kind, Callable[[], Iterator[Samples]]] = {
        unit.kind: partial(_timed, path, header, layout, time, [axes[a] for a in "xyz"], unit)
        for unit, axes in columns.items()
        if len(axes) == AXES
    }
    first_row = dict(zip(header.names, _row_below(lines, header), strict=False))
    try:
        start = layout.start("".join(lines[: header.line - 1]), first_row) if sensors else None
    except (ValueError, OverflowError):
        raise KinegateError(
            f"{path}: the time in its first row is not as {layout.app} writes it. If a "
            "spreadsheet has changed it, use the file as the app wrote it."
        ) from None
    return Export(path, layout.app, sensors, start, layout.advice)


def _unit(path: Path, layout: Layout, column: re.Match[str]) -> Unit | None:
    what = column.groupdict().get("what") or ""
    if _OTHER_COLUMNS.search(what) or _OTHER_FILES.search(path.stem):
        return None
    implied = (unit for word, unit in layout.units if word in (what or path.stem.lower()))
    return UNITS.get(column.groupdict().get("unit") or next(implied, ""))


def _axivity(path: Path, lines: list[str], first: Header) -> Export | None:
    """Dates or Unix seconds, acceleration in g, and perhaps angular rate in °/s."""
    count = max(n for n, cell in enumerate(first.names, 1) if cell)
    if count not in (4, 7) or _start_time(first.names[0]) is None:
        return None
    names = [*_AXIVITY_COLUMNS[:count], *first.names[count:]]
    return _with_header(path, lines, Header(first.line - 1, first.delimiter, names), AXIVITY)


def _empatica(path: Path, lines: list[str], first: Header) -> Export | None:
    """The start in UTC three times, the rate three times, and then counts of 1/64 g."""
    start, rates = _start_time(first.names[0]), _row_below(lines, first)[:AXES]
    if start is None or first.names.count(first.names[0]) != AXES or len(set(rates)) != 1:
        return None
    if not _NUMBER.fullmatch(rates[0]) or (rate := float(rates[0].replace(",", "."))) <= 0:
        return None
    rate_line = next(n for n, line in enumerate(lines, 1) if n > first.line and line.strip())
    header = Header(rate_line, first.delimiter, [*"xyz", *first.names[AXES:]])

    def pieces() -> Iterator[Samples]:
        count = 0
        for _, values, rows in _readings(path, header, "xyz", UNITS["g/64"], {}):
            yield Samples(np.arange(count, count := count + len(rows)) / rate, values)

    return Export(path, "Empatica E4", {"accelerometer": pieces}, start)


def _timed(
    path: Path, header: Header, layout: Layout, time: str, axes: Sequence[str], unit: Unit
) -> Iterator[Samples]:
    if header.names[0] != time:
        _refuse_summary_row(path, header)
    counter, last = Counter32(), -np.inf
    for table, values, rows in _readings(path, header, axes, unit, {time: TIME}):
        ticks: Float64 = table.seconds(time)[rows]
        if not np.isfinite(ticks).all():
            raise table.error(int(rows[np.isfinite(ticks).argmin()]), "the time is missing.")
        times = (counter.unwrap(ticks) if layout.wraps else ticks) * layout.tick_s
        if (back := np.diff(times, prepend=last) < -LONGEST_STEP_BACK_S).any():
            raise table.error(
                int(rows[back.argmax()]), "time runs backwards. Sort the rows, or split the file."
            )
        last = times[-1]
        yield Samples(times, values)


def _refuse_summary_row(path: Path, header: Header) -> None:
    """Its label stands in a column that is not read, so it would pass for a sample."""
    with path.open("rb") as file:
        file.seek(max(0, path.stat().st_size - _TAIL_BYTES))
        last_rows = file.read().decode(errors="replace").replace("\0", "").splitlines()[::-1]
    below_header = _row_below(first_lines(path), header)
    last = _row_below(last_rows, header._replace(line=0))
    if below_header and last and below_header[0][:1].isdigit() and last[0][:1].isalpha():
        raise KinegateError(f"{path}: its last row, {last[0][:40]!r}, is no sample. Remove it.")


def _readings(
    path: Path, header: Header, axes: Sequence[str], unit: Unit, more: dict[str, str]
) -> Iterator[tuple[CsvChunk, NDArray[np.float32], NDArray[np.intp]]]:
    """Each part of the file, its readings in m/s² or °/s, and the rows that they stand in."""
    for table in read_tables(path, dict.fromkeys(axes, NUMBER) | more, header=header):
        try:
            x, y, z = (table.numbers(axis) for axis in axes)
        except KinegateError:
            if not table.is_unterminated:
                raise
            log.warning("%s: left out the last row, which is cut short", table.place(0))
            return
        if len(rows := np.flatnonzero(~(np.isnan(x) & np.isnan(y) & np.isnan(z)))):
            yield table, np.array([x[rows], y[rows], z[rows]]).T * np.float32(unit.factor), rows


def _row_below(lines: list[str], header: Header) -> list[str]:
    rows = csv.reader(lines[header.line :], delimiter=header.delimiter)
    return [cell.strip() for cell in next((row for row in rows if "".join(row).strip()), [])]


def _is_number_or_date(cell: str) -> bool:
    return bool(_NUMBER.fullmatch(cell) or _ISO_DATE.fullmatch(cell))


def _start_time(cell: str) -> float | None:
    if _NUMBER.fullmatch(cell):
        return seconds if 1e8 < (seconds := float(cell.replace(",", "."))) < 1e10 else None
    date = find_date(cell) if _ISO_DATE.fullmatch(cell) else None
    return as_unix_time(date) if date else None
