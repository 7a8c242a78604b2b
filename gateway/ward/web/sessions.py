"""Who is logged in. It is all in memory too, so that a failing disk locks no carer out."""

import asyncio
import hashlib
import secrets
import sqlite3
import time
from collections import Counter, deque
from contextlib import suppress
from typing import NamedTuple

from engines.errors import KinegateError
from gateway.storage.ward.logins import Login, Session, read_logins, replace_sessions
from gateway.ward.home.database import Database
from gateway.ward.logins import is_password_of, login_key

_TRIES_COUNT_FOR_S = 300.0
# One person's mistakes on the tablet lock out neither their colleagues nor their own phone.
_MOST_TRIES = {"login at address": 5, "login": 20, "address": 20, "all": 200}
_MOST_SESSIONS_A_LOGIN = 50
_REREAD_EVERY_S = 2.0


class TooManyTriesError(KinegateError):
    pass


class Viewer(NamedTuple):
    login: Login
    # When their session ends.
    ends: float


class Sessions:
    def __init__(self, database: Database, lasts_s: float) -> None:
        self._database, self._lasts_s = database, lasts_s
        self.logins, self._sessions = database.stored.logins, database.stored.sessions
        database.on_new_file.append(self._save)
        self._tries: deque[tuple[float, dict[str, object]]] = deque()
        # A check takes 64 MB.
        self._one_check = asyncio.Lock()

    def viewer(self, token: str) -> Viewer | None:
        session = self._sessions.get(_digest(token))
        login = session and self.logins.get(session.login)
        if not (session and login and session.proof == _digest(login.password_hash)):
            return None
        return Viewer(login, session.ends) if time.time() < session.ends else None

    async def check_password(self, typed: str, password: str, address: str) -> Login | None:
        """A try counts from its start, so that many at once cannot pass the limit."""
        key = login_key(typed)[:100]
        attempt = self._count_try(key, address)
        async with self._one_check:
            await self._reread_logins()
            login = self.logins.get(key)
            if not await asyncio.to_thread(is_password_of, login, password):
                return None
        with suppress(ValueError):
            self._tries.remove(attempt)
        return login

    def begin(self, login: Login) -> str:
        """Returns the token, of which only a digest is kept."""
        token, now = secrets.token_urlsafe(32), time.time()
        own = [key for key, session in self._sessions.items() if session.login == login.login]
        ended = {*own[:-_MOST_SESSIONS_A_LOGIN]}
        self._sessions = {
            k: s for k, s in self._sessions.items() if s.ends > now and k not in ended
        }
        proof = _digest(login.password_hash)
        self._sessions[_digest(token)] = Session(
            _digest(token), login.login, proof, now + self._lasts_s
        )
        self._save()
        return token

    def end(self, token: str) -> None:
        if self._sessions.pop(_digest(token), None):
            self._save()

    async def keep_logins_current(self) -> None:
        """They are changed from the command line."""
        while True:
            await asyncio.sleep(_REREAD_EVERY_S)
            await self._reread_logins()

    async def _reread_logins(self) -> None:
        with suppress(sqlite3.Error):
            self.logins = await self._database.read(read_logins)

    def _count_try(self, key: str, address: str) -> tuple[float, dict[str, object]]:
        now = time.monotonic()
        while self._tries and now - self._tries[0][0] > _TRIES_COUNT_FOR_S:
            self._tries.popleft()
        own: dict[str, object] = {"login at address": (key, address), "login": key}
        own |= {"address": address, "all": None}
        alike = Counter(
            limit for _, other in self._tries for limit in own if other[limit] == own[limit]
        )
        if any(alike[limit] >= most for limit, most in _MOST_TRIES.items()):
            raise TooManyTriesError("Too many tries. Wait five minutes, then try again.")
        self._tries.append((now, own))
        return now, own

    def _save(self) -> None:
        self._database.write(replace_sessions, list(self._sessions.values()))
        self._database.write(self._database.copy_logins)


def _digest(text: str) -> str:
    return hashlib.sha256(text.encode(errors="replace")).hexdigest()
