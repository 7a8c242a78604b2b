"""Starts the ward page: for a real home, or for the demo."""

import asyncio
import gc
import logging
import os
import tempfile
from collections.abc import AsyncIterator, Sequence
from contextlib import AsyncExitStack, asynccontextmanager, closing, suppress
from pathlib import Path
from typing import Any, NamedTuple

from aiohttp import web
from yarl import URL

from engines.errors import KinegateError
from gateway.config.schema import BrokerConfig
from gateway.config.table import is_loopback
from gateway.core.tasks import cancel_and_wait, on_thread, run_until_one_ends
from gateway.daemon.systemd import notify
from gateway.storage.ward.logins import Login, save_login
from gateway.storage.ward.schema import opened
from gateway.ward.home.database import Database
from gateway.ward.home.feed import Scope
from gateway.ward.home.service import HomeService
from gateway.ward.rendering import TEMPLATES
from gateway.ward.settings import Settings, tls_context
from gateway.ward.web.context import Ward
from gateway.ward.web.live import LiveUpdates
from gateway.ward.web.routes import application
from gateway.ward.web.sessions import Sessions

log = logging.getLogger(__name__)

_SUBSCRIBED_WITHIN_S = 20.0
_WATCHDOG_EVERY_S = 5.0


class RunningPage(NamedTuple):
    url: str
    ward: Ward
    # These never end, unless they fail.
    tasks: list[asyncio.Task[Any]]


async def serve(settings: Settings) -> None:
    """Until SIGTERM or SIGINT."""
    async with running_page(settings, Scope(), ()) as running:
        # Neither compiling a template nor searching the imports for garbage may delay an alert.
        for name in TEMPLATES.list_templates(["html"]):
            TEMPLATES.get_template(name)
        gc.freeze()
        log.info("the ward page is at %s", running.url)
        if not running.ward.sessions.logins:
            log.warning("nobody can log in yet. Make a login with: kinegate ward add-login")
        await run_until_one_ends([_first_failure(running.tasks), _keep_systemd_informed()])


@asynccontextmanager
async def demo_page(
    broker: BrokerConfig, host: str, port: int, *, gateway: str, wearers: Sequence[str]
) -> AsyncIterator[str]:
    """Yields its address. Anyone can log in, so it hears only the gateway and wearers named."""
    if not is_loopback(host):
        raise KinegateError("the demo's page has no password, so it listens only on 127.0.0.1.")
    logins = (
        Login("carer", "Night carer", "carer", None, ""),
        Login("manager", "Manager", "manager", None, ""),
        Login("relative", "Relative", "relative", wearers[0], ""),
        Login("technician", "Technician", "technician", None, ""),
    )
    with tempfile.TemporaryDirectory(prefix="kinegate-demo-") as folder:
        with opened(Path(folder)) as db, db:
            for login in logins:
                save_login(db, login)
        table = {"host": host, "port": port, "folder": folder}
        settings = Settings.model_validate({"ward": table}).model_copy(update={"broker": broker})
        async with running_page(settings, Scope(gateway, wearers), logins) as running:
            with suppress(asyncio.TimeoutError):  # The page then says that it has no broker.
                subscribed = running.ward.service.feed.subscribed.wait()
                await asyncio.wait_for(subscribed, _SUBSCRIBED_WITHIN_S)
            yield running.url


@asynccontextmanager
async def running_page(
    settings: Settings, scope: Scope, demo_logins: tuple[Login, ...]
) -> AsyncIterator[RunningPage]:
    own, tls = settings.ward, tls_context(settings.ward)
    async with AsyncExitStack() as stack:
        database = stack.enter_context(closing(Database(own.folder)))
        service = HomeService(database, settings.storage)
        sessions = Sessions(database, 3600 * own.login_hours)
        ward = Ward(settings, service, sessions, demo_logins)
        live = LiveUpdates(ward)
        service.on_alert = live.update_all
        runner = web.AppRunner(application(ward, live), access_log=None, shutdown_timeout=1)
        await runner.setup()
        stack.push_async_callback(runner.cleanup)
        # Before the broker, so that a second start cannot take the first one's events.
        try:
            await web.TCPSite(runner, own.host, own.port, ssl_context=tls).start()
        except OSError as error:
            reason = os.strerror(error.errno) if error.errno and error.errno > 0 else error
            raise KinegateError(
                f"cannot listen on {own.host}:{own.port} ({reason}). Choose another host or port."
            ) from error
        client_id = "" if demo_logins else database.stored.client_id
        service.listen(own.broker or settings.broker, client_id, scope)
        stack.push_async_callback(service.stop)
        loops = service.keep_watching, service.keep_saving, service.keep_rereading
        tasks = [
            asyncio.create_task(loop())
            for loop in (*loops, live.keep_updating, sessions.keep_logins_current)
        ]
        for task in tasks:
            stack.push_async_callback(cancel_and_wait, task)
        scheme, port = "https" if tls else "http", runner.addresses[0][1]
        url = own.proxy.url if own.proxy else URL.build(scheme=scheme, host=own.host, port=port)
        yield RunningPage(f"{str(url).rstrip('/')}/", ward, tasks)


async def _first_failure(tasks: list[asyncio.Task[Any]]) -> None:
    done, _ = await asyncio.wait(tasks, return_when=asyncio.FIRST_COMPLETED)
    done.pop().result()


async def _keep_systemd_informed() -> None:
    await on_thread(lambda: notify("READY=1"))
    while True:
        await asyncio.sleep(_WATCHDOG_EVERY_S)
        await on_thread(lambda: notify("WATCHDOG=1"))
