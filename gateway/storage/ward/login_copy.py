"""A copy of the logins beside the database, so that damage to that locks no carer out.

It also has the sessions, and the name under which the broker keeps the page's events.
"""

import logging
import sqlite3
from pathlib import Path

from pydantic import BaseModel, ValidationError

from engines.storage import write_atomically
from gateway.calibration.store import make_shared_folder
from gateway.storage.ward.logins import (
    Login,
    Session,
    read_logins,
    read_sessions,
    replace_sessions,
    save_login,
)

log = logging.getLogger(__name__)

LOGIN_COPY = "logins.json"


class _Copy(BaseModel):
    client_id: str
    logins: list[Login]
    sessions: list[Session]


def update_login_copy(db: sqlite3.Connection, folder: Path) -> None:
    (client_id,) = db.execute("SELECT client_id FROM page").fetchone()
    logins, sessions = [*read_logins(db).values()], [*read_sessions(db).values()]
    content = (
        _Copy(client_id=client_id, logins=logins, sessions=sessions).model_dump_json().encode()
    )
    path = folder / LOGIN_COPY
    if not path.exists() or path.read_bytes() != content:
        write_atomically(path, content, owner=make_shared_folder(folder))


def load_login_copy(db: sqlite3.Connection, folder: Path) -> None:
    """Into a new database."""
    try:
        copy = _Copy.model_validate_json((folder / LOGIN_COPY).read_bytes())
    except FileNotFoundError:
        return
    except ValidationError:
        log.error("%s is damaged. Make the logins again.", folder / LOGIN_COPY)
        return
    db.execute("UPDATE page SET client_id = ?", (copy.client_id,))
    for login in copy.logins:
        save_login(db, login)
    replace_sessions(db, copy.sessions)
