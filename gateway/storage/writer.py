"""Writes to the database on a thread of its own, so that no state of the disk holds up an alert."""

import logging
import math
import sqlite3
import threading
import time
from collections import deque
from collections.abc import Callable
from concurrent.futures import Future
from contextlib import suppress
from pathlib import Path
from typing import Concatenate, NamedTuple, ParamSpec

from engines.jobs import JobQueue
from gateway.core.throttled_log import ThrottledLog
from gateway.core.wall_clock import WallClock
from gateway.storage.damage import set_aside, shows_damage
from gateway.storage.schema import DATABASE, connect
from gateway.storage.store import Store, Stored

log = logging.getLogger(__name__)

P = ParamSpec("P")

LONGEST_WAIT_S = 0.5
_RETRY_S = 5.0
_MOST_WRITES_KEPT, _RETRIED_A_SECOND = 100_000, 200
_STUCK = "the disk is not answering"


class _Write(NamedTuple):
    wearer: str | None
    apply: Callable[[Store], object]


class StoreWriter:
    """Writes that fail are kept and tried again. Without a folder, nothing outlasts the process.

    `on_open` gets what the database held each time that one is opened: at the start, or in place
    of a damaged one.
    """

    def __init__(
        self, folder: Path | None, clock: WallClock, on_open: Callable[[Stored], None]
    ) -> None:
        self._path = folder and folder / DATABASE
        self._clock, self._on_open = clock, on_open
        self._store: Store | None = None
        self._lock = threading.Lock()
        self._writes: deque[_Write] = deque(maxlen=_MOST_WRITES_KEPT)
        self._read: Callable[[Store], object] | None = None
        # The commit that has not begun yet. Later requests join it.
        self._next: Future[None] | None = None
        self._now, self._urgent = 0.0, False
        self._busy_since, self._retry_at = math.inf, -math.inf
        self._failure: str | None = None
        self._warnings = ThrottledLog(log)
        self._jobs, self._closing = JobQueue(), threading.Event()
        self._thread = threading.Thread(target=self._run, daemon=True)
        self._thread.start()

    @property
    def is_stuck(self) -> bool:
        return time.monotonic() - self._busy_since > LONGEST_WAIT_S

    @property
    def problem(self) -> str | None:
        return self._failure or (_STUCK if self.is_stuck else None)

    @property
    def has_work(self) -> bool:
        return bool(self._writes or self._read)

    def write(
        self, method: Callable[Concatenate[Store, P], object], *args: P.args, **named: P.kwargs
    ) -> None:
        with self._lock:
            self._writes.append(_Write(None, lambda store: method(store, *args, **named)))

    def write_for(
        self,
        method: Callable[Concatenate[Store, str, P], object],
        wearer: str,
        *args: P.args,
        **named: P.kwargs,
    ) -> None:
        """A write that holds something of this wearer's."""
        with self._lock:
            self._writes.append(_Write(wearer, lambda store: method(store, wearer, *args, **named)))

    def discard(self, wearer: str) -> None:
        with self._lock:
            kept = (write for write in self._writes if write.wearer != wearer)
            self._writes = deque(kept, _MOST_WRITES_KEPT)

    def read(self, read: Callable[[Store], object]) -> None:
        """After the next commit that succeeds, in place of any read still waiting."""
        self._read = read

    def commit(self, now: float, *, urgent: bool = False) -> Future[None]:
        """Done once the writes so far have been tried. `urgent` outlasts a power cut."""
        if self.is_stuck:
            self._warnings.warn(f"{self._path}: {_STUCK}; events are sent without being stored")
        with self._lock:
            self._now, self._urgent = now, self._urgent or urgent
            self._next = self._next or self._jobs.call(self._commit)
            return self._next

    def close(self, now: float) -> None:
        self.commit(now, urgent=True)
        self._jobs.submit(self._closing.set)
        self._thread.join(_RETRY_S)

    def _run(self) -> None:
        while not self._closing.is_set():
            self._jobs.run(wait_s=None)
        self._close_store()

    def _commit(self) -> None:
        with self._lock:
            now, urgent, self._next, self._urgent = self._now, self._urgent, None, False
            if not urgent and now < self._retry_at:
                return
            writes = [self._writes.popleft() for _ in range(len(self._writes))]
        self._busy_since = time.monotonic()
        try:
            store = self._store or self._open()
            store.begin(through_power_cuts=urgent)
            for write in writes:
                write.apply(store)
            store.commit(now, self._clock.floor)
            read, self._read, self._failure, writes = self._read, None, None, []
            if read:
                read(store)
        except Exception as error:  # Whatever it is, the alerts go on without a database.
            self._recover(error, writes, now)
        finally:
            self._busy_since = math.inf

    def _recover(self, error: Exception, writes: list[_Write], now: float) -> None:
        with self._lock:
            self._writes = deque([*writes, *self._writes], _MOST_WRITES_KEPT)
        self._failure = str(error)
        self._retry_at = now + max(_RETRY_S, len(writes) / _RETRIED_A_SECOND)
        self._warnings.warn(f"{self._path}: {error}; events are sent without being stored")
        if shows_damage(error, loading=not self._store):
            self._set_aside(now)
        elif self._store:
            with suppress(sqlite3.Error):
                self._store.db.rollback()

    def _open(self) -> Store:
        if self._path:
            self._path.parent.mkdir(mode=0o770, parents=True, exist_ok=True)
            # Only a new file is touched: closing any descriptor of it drops SQLite's locks.
            if not self._path.exists():
                self._path.touch()
                self._path.chmod(0o660)
        db = connect(self._path)
        try:
            store = Store(db)
            stored = store.load()
        except Exception:
            db.close()
            raise
        self._store = store
        if stored.floor is not None and not self._clock.synced:
            self._clock.floor = max(self._clock.floor, stored.floor)
        self._on_open(stored)
        return store

    def _close_store(self) -> None:
        if self._store:
            self._store.db.close()
        self._store = None

    def _set_aside(self, now: float) -> None:
        assert self._path
        with suppress(OSError):
            set_aside(self._path, now + self._clock.offset)
            self._retry_at = now
        self._close_store()
