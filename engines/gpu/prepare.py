"""Gets a proven plan into the cache, in a child process.

A build takes minutes and much memory, a bad plan can crash its process, and a process in which
CUDA once failed to start may never start it. None of that may touch the daemon.
"""

import logging
import os
import subprocess
import sys
import threading
import time
from contextlib import closing, suppress
from pathlib import Path

from pydantic import TypeAdapter

from engines.bundle import Bundle
from engines.errors import EngineError
from engines.gpu.cuda import Cuda
from engines.gpu.libraries import CudaUnavailableError, require_installed
from engines.gpu.options import PlanOptions
from engines.gpu.plans import PlanCache
from engines.gpu.runner import Runner

log = logging.getLogger(__name__)

_REQUEST = TypeAdapter(tuple[Path, PlanOptions, bool])
_FAILED, _CUDA_UNAVAILABLE = 2, 3
_LONGEST_BUILD_S = 1800.0


def prepare_plan(bundle: Bundle, options: PlanOptions, abandon: threading.Event) -> None:
    """Returns once the cached plan has reproduced the bundle's expected outputs."""
    require_installed()
    status, said = _run_child((bundle.folder, options, False), abandon)
    if status < 0:  # It died of a signal, perhaps on the cached plan.
        status, said = _run_child((bundle.folder, options, True), abandon)
    if status:
        kind = CudaUnavailableError if status == _CUDA_UNAVAILABLE else EngineError
        raise kind(said or f"the plan builder crashed (exit status {status}).")


def _run_child(
    request: tuple[Path, PlanOptions, bool], abandon: threading.Event
) -> tuple[int, str]:
    # The child must find the modules that this process does, and none in the working folder.
    start = f"import sys; sys.path[:] = {sys.path!r}; from {__name__} import main; main()"
    command = [sys.executable, "-c", start, _REQUEST.dump_json(request).decode()]
    deadline = time.monotonic() + _LONGEST_BUILD_S
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True, errors="replace") as child:
        while not abandon.is_set() and time.monotonic() < deadline:
            with suppress(subprocess.TimeoutExpired):
                said, _ = child.communicate(timeout=0.2)
                return child.returncode, said.strip()
        child.kill()
    raise EngineError("the plan was not built in time.")


def _prove(bundle: Bundle, options: PlanOptions, afresh: bool) -> None:
    with closing(Cuda()) as cuda, closing(Runner(cuda, bundle, options)) as runner:
        cache = PlanCache(bundle, options, cuda.gpu)
        if not afresh and (plan := cache.read()):
            try:
                runner.load(plan)
                return
            except EngineError as error:
                log.warning("building the plan again: %s", error)
        runner.load(cache.build())


def main() -> None:
    os.nice(10)
    folder, options, afresh = _REQUEST.validate_json(sys.argv[1])
    try:
        _prove(Bundle.load(folder), options, afresh)
    except Exception as error:  # The parent publishes this as the reason.
        print(error)
        sys.exit(_CUDA_UNAVAILABLE if isinstance(error, CudaUnavailableError) else _FAILED)
