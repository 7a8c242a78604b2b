"""`kinegate replay`."""

import json
from contextlib import closing
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from engines.gpu.options import Backend, PlanOptions


def replay(
    file: Annotated[Path, Argument(help="A recording: time,position,ax,ay,az,gx,gy,gz.")],
    model: Annotated[
        Path | None, Option(metavar="DIR", help="A model bundle. Default: the shipped one.")
    ] = None,
    backend: Annotated[
        Backend, Option(help="auto is the CPU: one window at a time is no work for a GPU.")
    ] = "auto",
) -> None:
    """Put a recording through the pipeline and print its events as JSON Lines."""
    from engines.bundle import ACTIVITY_BUNDLE, Bundle
    from engines.cpu import CpuEngine
    from engines.engine import Engine
    from gateway.motion.recording import read_recording
    from gateway.recognition.replay import replay

    bundle = Bundle.load(model or ACTIVITY_BUNDLE)
    recording, origin = read_recording(file)
    engine: Engine = CpuEngine(bundle)
    if backend == "tensorrt":
        from engines.gpu.engine import TensorRtEngine
        from engines.storage import cache_folder

        engine = TensorRtEngine(bundle, PlanOptions(cache_folder("replay-plans")))
    with closing(engine):
        for event in replay(recording, bundle.manifest, engine):
            print(json.dumps(event.payload(origin) | {"t": round(event.time, 3)}))
