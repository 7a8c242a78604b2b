"""Sends each open screen what has changed, at once for an alert and otherwise every second.

A screen that hears nothing for some seconds knows that it is cut off.
"""

import asyncio
import json
import time
from contextlib import suppress
from typing import Any

from aiohttp import WSMsgType, web
from pydantic import BaseModel, ValidationError

from gateway.config.calendar import is_night, local_time
from gateway.ward.web.context import WARD, Ward
from gateway.ward.web.regions import Board, Region
from gateway.ward.web.sessions import Viewer

_UPDATE_EVERY_S = 1.0
_PING_EVERY_S = 30.0
_LARGEST_MESSAGE_BYTES = 2000
# static/connection.js knows this code.
_LOGIN_ENDED = 4401


class _Shown(BaseModel):
    """What a screen says each time that it has loaded a page. It numbers them."""

    number: int
    page: str
    wearer: str


class _Screen:
    def __init__(self) -> None:
        self.is_due = asyncio.Event()
        self.shown: _Shown | None = None
        self.sent: dict[str, Region] = {}


class LiveUpdates:
    """Each screen is sent the latest state when it is ready, so a slow one holds up no other."""

    def __init__(self, ward: Ward) -> None:
        self._ward = ward
        self._screens: dict[web.WebSocketResponse, _Screen] = {}
        self._board: Board | None = None

    def update_all(self) -> None:
        self._board = None
        for screen in self._screens.values():
            screen.is_due.set()

    async def keep_updating(self) -> None:
        while True:
            await asyncio.sleep(_UPDATE_EVERY_S)
            self.update_all()

    async def close_all(self, _app: web.Application) -> None:
        await asyncio.gather(*(socket.close(drain=False) for socket in list(self._screens)))

    async def serve(self, request: web.Request) -> web.WebSocketResponse:
        socket = web.WebSocketResponse(
            timeout=1, compress=False, heartbeat=_PING_EVERY_S, max_msg_size=_LARGEST_MESSAGE_BYTES
        )
        await socket.prepare(request)
        # A browser cannot tell a refused handshake from a dead server, so it is told this way.
        if not request.app[WARD].viewer(request):
            await socket.close(code=_LOGIN_ENDED)
            return socket
        screen = self._screens[socket] = _Screen()
        sending = asyncio.create_task(self._keep_sending(request, socket, screen))
        try:
            async for message in socket:
                if message.type == WSMsgType.TEXT:
                    with suppress(ValidationError):
                        screen.shown, screen.sent = _Shown.model_validate_json(message.data), {}
                        self._board = None
                        screen.is_due.set()
        finally:
            sending.cancel()
            del self._screens[socket]
        return socket

    async def _keep_sending(
        self, request: web.Request, socket: web.WebSocketResponse, screen: _Screen
    ) -> None:
        with suppress(ConnectionError):
            while await screen.is_due.wait() and (viewer := self._ward.viewer(request)):
                screen.is_due.clear()
                if screen.shown:
                    await socket.send_str(json.dumps(self._update(screen, screen.shown, viewer)))
            await asyncio.shield(socket.close(code=_LOGIN_ENDED))

    def _update(self, screen: _Screen, shown: _Shown, viewer: Viewer) -> dict[str, Any]:
        board = self._board = self._board or Board(self._ward)
        regions = board.regions(viewer.login, shown.page, shown.wearer)
        changes = {
            name: change
            for name, region in regions.items()
            if (change := _change(screen.sent.get(name), region))
        }
        screen.sent, now, care = regions, time.time(), self._ward.settings.care
        return {
            "number": shown.number,
            "regions": changes,
            "sounds": board.sounds(viewer.login),
            "now": now,
            "loginEnds": viewer.ends,
            "isNight": is_night(local_time(now, care), care),
            "revision": self._ward.service.revision,
        }


def _change(old: Region | None, new: Region) -> dict[str, object]:
    """The parts that differ, and the order of all if that does."""
    parts = {key: html for key, html in new.items() if old is None or old.get(key) != html}
    if old is None or list(old) != list(new):
        return {"parts": parts, "order": list(new)}
    return {"parts": parts} if parts else {}
