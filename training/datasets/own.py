"""kinegate's own recordings, with a `labels.csv` beside them."""

from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

from gateway.motion.csv_table import TEXT, TIME, Table
from gateway.motion.recording import read_recording
from gateway.motion.samples import extent
from training.datasets.trial import Dataset, Span, Trial

_COLUMNS = {"recording": TEXT, "person": TEXT, "start": TIME, "end": TIME, "label": TEXT}


def _read(root: Path) -> Iterator[Trial]:
    table = Table(root / "labels.csv", _COLUMNS)
    texts = [
        [names[i] for i in codes]
        for names, codes in map(table.texts, ("recording", "person", "label"))
    ]
    rows = zip(*texts, table.seconds("start").tolist(), table.seconds("end").tolist(), strict=True)
    spans: dict[tuple[str, str], dict[int, Span]] = defaultdict(dict)
    for row, (name, person, label, start, end) in enumerate(rows):
        if not (name or person or label):
            continue
        if not (name and person and label and start < end):
            raise table.error(row, "fill in every column, with the start before the end.")
        if not (root / name).is_file():
            raise table.error(row, f"there is no recording {name!r} in {root}.")
        spans[name, person][row] = Span(start, end, "_".join(label.lower().split()))
    for (name, person), own in spans.items():
        recording, origin = read_recording(root / name, positions=None)
        shifted = {row: Span(s.start - origin, s.end - origin, s.label) for row, s in own.items()}
        _check(table, shifted, extent(recording)[1])
        yield Trial(name, person, recording, list(shifted.values()))


def _check(table: Table, spans: dict[int, Span], duration: float) -> None:
    previous_end = -float("inf")
    for row, span in sorted(spans.items(), key=lambda item: item[1]):
        if span.end <= 0 or span.start >= duration:
            raise table.error(
                row, "the span lies outside its recording. Use the same times as there."
            )
        if span.start < previous_end:
            raise table.error(row, "the span overlaps another. A moment can have one label only.")
        previous_end = span.end


OWN = Dataset(
    name="kinegate",
    read=_read,
    credit="own recordings",
    licence="the owner's",
    rate_hz=25,
    samples=80,
    hop=25,
    cached=False,
)
