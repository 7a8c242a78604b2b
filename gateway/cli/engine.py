"""`kinegate engine`."""

import json
import sys
from contextlib import ExitStack, closing
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Exit, Option

from engines.errors import EngineError
from engines.gpu.options import PlanOptions, Precision
from gateway.cli.entry import command_group
from gateway.cli.run import DEFAULT_CONFIG

if TYPE_CHECKING:
    from engines.bundle import Bundle

app = command_group("Build, prove and time the TensorRT engine.")

ConfigFile = Annotated[
    Path | None,
    Option(
        metavar="FILE", help=f"Take model and wearers from it. Default: {DEFAULT_CONFIG}, if any."
    ),
]
Model = Annotated[
    Path | None, Option(metavar="DIR", help="A bundle, in place of the configured one.")
]
PrecisionOption = Annotated[Precision | None, Option(help="In place of the configured one.")]


def _target(
    file: Path | None, model: Path | None, precision: Precision | None
) -> tuple["Bundle", PlanOptions]:
    """The bundle and options that the daemon would use."""
    from engines.bundle import Bundle
    from engines.cpu import CpuEngine
    from gateway.config import ModelConfig, load_config

    config = load_config(file or DEFAULT_CONFIG) if file or DEFAULT_CONFIG.exists() else None
    chosen = config.model if config else ModelConfig()
    bundle = Bundle.load(model or chosen.path)
    CpuEngine(bundle)  # Refuses a bad bundle by name, before the GPU can be blamed for it.
    wearers = len(config.wearers) if config else 1
    return bundle, PlanOptions(chosen.cache, precision or chosen.precision, wearers)


@app.command()
def build(
    config: ConfigFile = None, model: Model = None, precision: PrecisionOption = None
) -> None:
    """Build the plan afresh and print its path. The daemon builds a missing one by itself."""
    from engines.gpu.cuda import Cuda
    from engines.gpu.plans import PlanCache

    bundle, options = _target(config, model, precision)
    with closing(Cuda()) as cuda:
        cache = PlanCache(bundle, options, cuda.gpu)
        print(f"Building for {cuda.gpu}. This can take minutes.", file=sys.stderr)
        cache.build()
    print(cache.path)


@app.command()
def check(
    config: ConfigFile = None, model: Model = None, precision: PrecisionOption = None
) -> None:
    """Prove the GPU engine against the bundle. Exits with 1 if it cannot serve."""
    from engines.gpu.engine import TensorRtEngine

    bundle, options = _target(config, model, precision)
    try:
        with closing(TensorRtEngine(bundle, options)) as engine:
            print(engine.description)
    except EngineError as error:
        print(f"kinegate: the GPU engine cannot serve: {error}", file=sys.stderr)
        raise Exit(1) from None


@app.command()
def bench(
    config: ConfigFile = None,
    model: Model = None,
    precision: PrecisionOption = None,
    runs: Annotated[int, Option(min=1, help="Timed runs for each batch size.")] = 500,
    as_json: Annotated[bool, Option("--json", help="Print JSON.")] = False,
) -> None:
    """Time TensorRT and the CPU engine, host to host. With no GPU, times the CPU alone."""
    from engines.bench import BATCHES, time_engine
    from engines.cpu import CpuEngine
    from engines.engine import Engine
    from engines.gpu.engine import TensorRtEngine

    bundle, options = _target(config, model, precision)
    with ExitStack() as stack:
        engines: dict[str, Engine] = {"cpu": CpuEngine(bundle)}
        try:
            gpu = TensorRtEngine(bundle, replace(options, wearers=max(BATCHES)))
            engines["tensorrt"] = stack.enter_context(closing(gpu))
        except EngineError as error:
            print(f"TensorRT is not timed: {error}", file=sys.stderr)
        rows = [
            {"engine": name, "batch": batch, **time_engine(engine, bundle, batch, runs)._asdict()}
            for batch in BATCHES
            for name, engine in engines.items()
        ]
    if as_json:
        print(json.dumps(rows))
        return
    print(f"{'engine':9}{'batch':>6}{'p50 µs':>10}{'p99 µs':>10}")
    for row in rows:
        print("{engine:9}{batch:6}{p50_us:10.0f}{p99_us:10.0f}".format(**row))
