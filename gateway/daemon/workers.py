"""The pipeline's thread and the care thread, joined to each other and to the event loop."""

import asyncio
import time
from collections.abc import Callable, Coroutine, Iterable, Sequence
from concurrent.futures import Future
from functools import partial
from typing import Any, TypeVar

from engines.errors import KinegateError
from engines.failover import FailoverEngine
from gateway.care.service import STALLED_AFTER_S
from gateway.config.schema import Config
from gateway.core.snapshot import PipelineMemory
from gateway.core.tasks import on_thread, run_until_one_ends
from gateway.core.wall_clock import WallClock
from gateway.daemon.care_worker import LAST_MESSAGES_S, CareWorker
from gateway.pipeline.wearer_setup import WearerSetup
from gateway.pipeline.worker import PipelineWorker
from gateway.recognition.models import Bundles
from gateway.sensors.batching import loop_held

T = TypeVar("T")

_PIPELINE_STOPS_WITHIN_S = 3.0


class Workers:
    def __init__(
        self,
        config: Config,
        clock: WallClock,
        now: Callable[[], float] = time.monotonic,
        *,
        simulated: bool = False,
    ) -> None:
        self.care = CareWorker(config, clock, self._restore_pipeline, now, simulated=simulated)
        self.pipeline = PipelineWorker(clock, self.care.report, now)

    @property
    def progressed_at(self) -> float:
        """When both threads had last been seen to work."""
        return min(self.pipeline.turned_at, self.care.ticked_at)

    def set_wearers(
        self, config: Config, setups: Sequence[WearerSetup], engines: Sequence[FailoverEngine]
    ) -> Future[None]:
        """Done once the pipeline has let go of the old wearers and engines."""
        named = dict(zip(Bundles._fields, engines, strict=True))
        done: Future[None] = Future()

        def apply() -> None:
            snapshots = self.pipeline.set_wearers(setups, engines)
            self.care.set_wearers(config, snapshots, named, setups)
            done.set_result(None)

        # It cannot be cancelled, and a failure ends the daemon rather than leave it half changed.
        done.set_running_or_notify_cancel()
        self.pipeline.jobs.submit(apply)
        return done

    async def ask_care(self, job: Callable[[], T]) -> T:
        return await _result(self.care.call(job))

    async def require_progress(self) -> None:
        await _result(self.pipeline.jobs.call(lambda: None))
        await self.ask_care(lambda: None)

    async def serve(self, others: Iterable[Coroutine[Any, Any, None]]) -> None:
        """Until one of the others ends, a thread fails, or SIGTERM or SIGINT."""
        self.pipeline.jobs.run(0)  # So that care knows its wearers before its first tick.
        priority = partial(loop_held, asyncio.get_running_loop())
        pipeline, care = on_thread(partial(self.pipeline.run, priority)), on_thread(self.care.run)
        try:
            either = asyncio.wait([pipeline, care], return_when=asyncio.FIRST_COMPLETED)
            await run_until_one_ends([either, *others])
        finally:
            self.pipeline.jobs.submit(self.pipeline.stop)
            await asyncio.wait([pipeline], timeout=_PIPELINE_STOPS_WITHIN_S)
            self.care.stop()
            await asyncio.wait([care], timeout=4 * LAST_MESSAGES_S)
        for thread in (pipeline, care):
            if thread.done():
                thread.result()

    def _restore_pipeline(self, wearer: str, memory: PipelineMemory) -> None:
        self.pipeline.jobs.submit(partial(self.pipeline.restore, wearer, memory))


async def _result(future: Future[T]) -> T:
    try:
        return await asyncio.wait_for(asyncio.wrap_future(future), STALLED_AFTER_S)
    except asyncio.TimeoutError:
        raise KinegateError("the daemon is stalled. Restart it.") from None
