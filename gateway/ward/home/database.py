"""The page's database on two threads, so that no disk and no long query holds up an alert."""

import asyncio
import logging
import sqlite3
import time
from collections import deque
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing
from pathlib import Path
from typing import Concatenate, NamedTuple, ParamSpec, TypeVar

from gateway.core.throttled_log import ThrottledLog
from gateway.storage.damage import damaged_databases, set_aside, shows_damage
from gateway.storage.ward import queries
from gateway.storage.ward.login_copy import LOGIN_COPY, update_login_copy
from gateway.storage.ward.logins import Login, Session, read_logins, read_sessions
from gateway.storage.ward.records import KnownResident
from gateway.storage.ward.schema import DATABASE, connect, errors_in_words

log = logging.getLogger(__name__)

P = ParamSpec("P")
T = TypeVar("T")
Write = Callable[[sqlite3.Connection], object]

_MOST_WRITES_KEPT, _WRITES_A_COMMIT = 100_000, 1000


class Stored(NamedTuple):
    """What the page needs in order to start."""

    client_id: str
    listened_until: float | None
    residents: list[KnownResident]
    logins: dict[str, Login]
    sessions: dict[str, Session]


class Database:
    """Writes that fail are kept, and tried again at the next commit.

    A damaged file is set aside, at the start or later, and a new one is begun with the logins.
    """

    def __init__(self, folder: Path) -> None:
        self._folder, self._path = folder, folder / DATABASE
        # They write again what they hold, after a new file has been begun.
        self.on_new_file: list[Callable[[], None]] = []
        self._connections = ExitStack()
        with errors_in_words(folder):
            try:
                self.stored = self._open()
            except Exception as error:
                if not shows_damage(error, loading=True):
                    raise
                self.stored = self._begin_new_file()
        self._writer, self._reader = ThreadPoolExecutor(1), ThreadPoolExecutor(1)
        self._writes: deque[Write] = deque(maxlen=_MOST_WRITES_KEPT)
        self._one_commit = asyncio.Lock()
        self._warnings = ThrottledLog(log)
        # Why the last commit failed.
        self.failure: str | None = None

    async def read(
        self, query: Callable[Concatenate[sqlite3.Connection, P], T], *a: P.args, **k: P.kwargs
    ) -> T:
        return await asyncio.wrap_future(self._reader.submit(lambda: query(self._reading, *a, **k)))

    def write(
        self,
        change: Callable[Concatenate[sqlite3.Connection, P], object],
        *a: P.args,
        **k: P.kwargs,
    ) -> None:
        self._writes.append(lambda db: change(db, *a, **k))

    async def commit(self) -> None:
        async with self._one_commit:
            try:
                for _ in range(0, len(self._writes), _WRITES_A_COMMIT):
                    count = min(len(self._writes), _WRITES_A_COMMIT)
                    writes = [self._writes.popleft() for _ in range(count)]
                    await asyncio.wrap_future(self._writer.submit(self._apply, writes))
                    self.failure = None
            except sqlite3.Error as error:
                self._writes = deque([*writes, *self._writes], _MOST_WRITES_KEPT)
                self.failure = str(error)
                self._warnings.warn(f"cannot write to the page's database: {error}")
                if shows_damage(error, loading=False):
                    await self._replace_damaged_file()

    def close(self) -> None:
        self._writer.shutdown()
        self._reader.shutdown()
        self._connections.close()

    def copy_logins(self, db: sqlite3.Connection) -> None:
        try:
            update_login_copy(db, self._folder)
        except OSError as error:
            log.warning("cannot copy the logins: %s", error)

    def _open(self) -> Stored:
        # SQLite would take a file that has lost all its content for a new one.
        if (
            (self._folder / LOGIN_COPY).exists()
            and self._path.exists()
            and not self._path.stat().st_size
        ):
            raise sqlite3.DatabaseError("the file is empty")
        self._writing, self._reading = (
            self._connections.enter_context(closing(connect(self._folder))) for _ in range(2)
        )
        db = self._writing
        residents = [*queries.known_residents(db).values()]
        stored = Stored(*queries.page_state(db), residents, read_logins(db), read_sessions(db))
        self.copy_logins(db)
        # Until a technician has taken the damaged file away.
        self.lacks_history = bool(damaged_databases(self._folder))
        return stored

    def _begin_new_file(self) -> Stored:
        set_aside(self._path, time.time())
        self._connections.close()
        return self._open()

    async def _replace_damaged_file(self) -> None:
        """On the reader's thread, so that no query is under way. No write is, during a commit."""
        try:
            await asyncio.wrap_future(self._reader.submit(self._begin_new_file))
        except (OSError, sqlite3.Error) as error:
            self._warnings.warn(f"cannot replace the page's database: {error}")
            return
        for write_again in self.on_new_file:
            write_again()

    def _apply(self, writes: list[Write]) -> None:
        with self._writing:
            for write in writes:
                try:
                    write(self._writing)
                except sqlite3.Error:
                    raise
                except Exception:  # One bad record must not block all the others for ever.
                    log.exception("a record could not be stored")
