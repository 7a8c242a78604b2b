"""`kinegate replay`."""

import json
from contextlib import closing
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from engines.errors import KinegateError
from engines.gpu.options import Backend, PlanOptions
from gateway.cli.entry import ModelFolders
from gateway.core.labels import FallSensitivity

if TYPE_CHECKING:
    from gateway.replay.history import ReplayHistory

# A recording's next windows are run together, as the windows of so many wearers would be.
_GPU_BATCH = 32


def replay(
    file: Annotated[Path, Argument(help="A recording: time,position,ax,ay,az,gx,gy,gz.")],
    model: ModelFolders = None,
    backend: Annotated[
        Backend, Option(help="auto is the CPU: one recording is too little work for a GPU.")
    ] = "auto",
    fall_sensitivity: Annotated[
        FallSensitivity, Option(help="As `care.fall_sensitivity` in the configuration.")
    ] = "normal",
    report: Annotated[
        Path | None, Option(metavar="FILE", help="Also write the timeline and alerts, as HTML.")
    ] = None,
) -> None:
    """Print a recording's events, as JSON Lines."""
    from engines.bundle import Bundle
    from engines.cpu import CpuEngine
    from engines.engine import Engine
    from gateway.config.schema import CareConfig
    from gateway.recognition.models import Bundles
    from gateway.recordings.reader import open_recording
    from gateway.replay.history import ReplayHistory
    from gateway.replay.run import replay_with_care

    def make_engine(bundle: Bundle) -> Engine:
        cpu = CpuEngine(bundle)
        if backend != "tensorrt":
            return cpu
        from engines.gpu.engine import TensorRtEngine
        from engines.storage import cache_folder

        return TensorRtEngine(bundle, PlanOptions(cache_folder("replay-plans"), wearers=_GPU_BATCH))

    if report and report.suffix.lower() not in (".html", ".htm"):
        raise KinegateError(f"{report}: the report's name must end in .html.")
    bundles = Bundles.shipped_but_for(model or [])
    with open_recording(file) as (pieces, origin, zone), bundles.engines(make_engine) as engines:
        care = CareConfig(fall_sensitivity=fall_sensitivity).with_default_zone(zone)
        history = ReplayHistory(origin, care) if report else None
        for event, decided in replay_with_care(pieces, origin, bundles, engines, care, history):
            times = {"t": round(event.time, 3), "decided": round(decided, 3)}
            print(json.dumps(event.payload(origin) | times))
    if report and history:
        _write_report(report, file.name, history)


def _write_report(path: Path, title: str, history: "ReplayHistory") -> None:
    from engines.storage import write_atomically
    from gateway.replay.history import WEARER
    from gateway.ward.report import recording_report

    with closing(history.db) as db:
        html = recording_report(db, WEARER, title, history.care, history.start, history.end)
    write_atomically(path, html.encode())
