"""`kinegate run`: the configured sensors, models and broker joined together."""

import asyncio
import gc
import logging
import signal
from concurrent.futures import Future
from contextlib import closing, suppress
from functools import partial
from pathlib import Path
from typing import Any

from engines.errors import KinegateError
from gateway.control.requests import (
    CommandRequest,
    DaemonRequest,
    EraseRequest,
    OverviewRequest,
)
from gateway.control.server import ControlServer
from gateway.control.socket_file import lock_folder
from gateway.core.tasks import on_thread
from gateway.core.wall_clock import WallClock
from gateway.daemon.loaded_config import LoadedConfig, load_for_daemon
from gateway.daemon.systemd import keep_systemd_informed, notify
from gateway.daemon.workers import Workers
from gateway.pipeline.wearer_setup import wearer_setups
from gateway.sensors.batching import receive_in_batches
from gateway.sensors.link_manager import LinkManager
from gateway.sensors.radios import Radios

log = logging.getLogger(__name__)

# New objects before garbage is collected. That takes longer with each wearer, and an alert waits.
_GARBAGE_AT_LEAST, _GARBAGE_A_WEARER = 20_000, 1000


async def run_daemon(path: Path) -> None:
    signal.signal(signal.SIGHUP, signal.SIG_IGN)  # Until there is something to reload.
    loaded: LoadedConfig | None = load_for_daemon(path)
    gc.freeze()  # Otherwise a full collection walks every import, with an alert waiting.
    while loaded:
        loaded = await Daemon(path, loaded).serve()
    notify("STOPPING=1")


class Daemon:
    def __init__(self, path: Path, loaded: LoadedConfig) -> None:
        self._path, self._loaded = path, loaded
        self._links = LinkManager(loaded.config.devices, loaded.radios)
        self._reloading, self._hung_up = asyncio.Lock(), asyncio.Event()
        self._restart_with: LoadedConfig | None = None
        self._restarting = asyncio.Event()

    async def serve(self) -> LoadedConfig | None:
        """Until stopped, or until a reload needs every connection made anew. Returns what for."""
        config, links, clock = self._loaded.config, self._links, WallClock()
        asyncio.get_running_loop().add_signal_handler(signal.SIGHUP, self._hung_up.set)
        with closing(links), lock_folder(config.storage.folder):
            self._workers = Workers(config, clock)
            self._workers.care.radios = links.radios.statuses
            self._use(self._loaded)
            self._loaded.start_gpu()
            control = ControlServer(links, clock, self._answer)
            try:
                await self._workers.serve(
                    [
                        *links.work(),
                        receive_in_batches(
                            lambda: links.by_address.values(),
                            lambda: self._workers.pipeline.next_turn_at,
                        ),
                        control.serve_in(config.storage.folder),
                        keep_systemd_informed(self._workers),
                        self._reload_on_hangup(),
                        self._warn_without_radio(),
                        self._until_restart(),
                    ]
                )
            finally:
                self._loaded.close_engines_unless_in(self._restart_with)
        return self._restart_with

    async def reload(self) -> None:
        """All or nothing: whatever can fail or time out comes before the first change."""
        async with self._reloading:
            old = self._loaded
            new = await on_thread(partial(load_for_daemon, self._path, old))
            try:
                await self._check(old, new)
                self._links.assign(new.config.devices)
            except BaseException:
                new.close_engines_unless_in(old)
                raise
            if new.restart_key != old.restart_key:
                log.info("reloading: every connection is made anew")
                self._restart_with = new
                self._restarting.set()
                return
            in_use = self._use(new)
            on_thread(partial(_swap_engines, in_use, old, new))
            log.info("reloaded %s", self._path)

    async def _check(self, old: LoadedConfig, new: LoadedConfig) -> None:
        if self._restart_with:
            raise KinegateError("it is still taking up the last reload. Try again.")
        if new.radios != old.radios:
            await Radios(new.radios).require_one()
        if new.config.storage.folder.resolve() != old.config.storage.folder.resolve():
            with lock_folder(new.config.storage.folder):
                pass
        await self._workers.require_progress()

    def _use(self, loaded: LoadedConfig) -> Future[None]:
        config, streams, self._loaded = loaded.config, self._links.by_address, loaded
        gc.set_threshold(_GARBAGE_AT_LEAST + _GARBAGE_A_WEARER * len(config.wearers))
        setups = wearer_setups(config, loaded.bundles, streams, loaded.calibrations)
        self._workers.care.set_recipients(config, loaded.recipients)
        return self._workers.set_wearers(config, setups, loaded.engines)

    async def _until_restart(self) -> None:
        await self._restarting.wait()

    async def _warn_without_radio(self) -> None:
        """Stored alerts must still be delivered, so this is no reason to stop."""
        try:
            await self._links.radios.require_one()
        except KinegateError as error:
            log.error("%s Nobody is monitored until then.", error)
        await asyncio.Future()

    async def _reload_on_hangup(self) -> None:
        while await self._hung_up.wait():
            self._hung_up.clear()
            with suppress(KinegateError):
                await self._reload_or_explain()

    async def _reload_or_explain(self) -> None:
        try:
            await self.reload()
        except Exception as error:  # Whatever is wrong with the new, the old goes on.
            log.error("not reloaded, and going on as before: %s", error)
            raise KinegateError(f"the daemon goes on as before: {error}") from error

    async def _answer(self, request: DaemonRequest) -> Any:
        worker, ask = self._workers.care, self._workers.ask_care
        if isinstance(request, CommandRequest):
            result = await ask(partial(worker.care.handle, request.wearer, request.command))
            if result.refusal:
                raise KinegateError(result.refusal)
        elif isinstance(request, EraseRequest):
            await ask(partial(worker.care.erase, request.wearer))
        elif isinstance(request, OverviewRequest):
            return await ask(worker.overview)
        else:
            await self._reload_or_explain()
        return None


def _swap_engines(in_use: Future[None], old: LoadedConfig, new: LoadedConfig) -> None:
    """The old engines leave the GPU first, once the pipeline is done with them."""
    in_use.result()
    old.close_engines_unless_in(new)
    new.start_gpu()
