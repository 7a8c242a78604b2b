"""The state folder's lock and socket."""

import fcntl
import logging
import os
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

from engines.errors import KinegateError

log = logging.getLogger(__name__)

SOCKET = "control.sock"


@contextmanager
def _opened(folder: Path) -> Iterator[int]:
    descriptor = os.open(folder, os.O_RDONLY | os.O_DIRECTORY)
    try:
        yield descriptor
    finally:
        os.close(descriptor)


@contextmanager
def socket_path(folder: Path) -> Iterator[str]:
    """A socket's path may have 107 bytes, and a folder's has no limit."""
    with _opened(folder) as descriptor:
        yield f"/proc/self/fd/{descriptor}/{SOCKET}"


@contextmanager
def lock_folder(folder: Path) -> Iterator[None]:
    """Two daemons would send each other's events. A folder that cannot be had stops nothing."""
    with ExitStack() as stack:
        try:
            folder.mkdir(mode=0o770, parents=True, exist_ok=True)
            fcntl.flock(stack.enter_context(_opened(folder)), fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError as error:
            problem = f"{folder} is in use by another kinegate. Give each its own storage.folder."
            raise KinegateError(problem) from error
        except OSError as error:
            log.error(
                "%s: %s. Set storage.folder to one that can be written.", folder, error.strerror
            )
        yield
