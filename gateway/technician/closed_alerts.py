"""The alerts that have ended and the falls that were logged, from the gateway's database."""

import time
from typing import Any

from gateway.config.schema import Config
from gateway.control.carer import by_start_of_id
from gateway.core.events import iso_time
from gateway.storage import history
from gateway.storage.incidents import incidents_in
from gateway.storage.store import wearers_in


def closed_alerts(config: Config, days: int) -> list[dict[str, Any]]:
    """The oldest first, each with its latest outcome and note. A `still_down` is in its fall."""
    now = time.time()
    with history.opened(config.storage.folder) as db:
        found = [
            (incident, name)
            for name in wearers_in(db, "log")
            for incident in incidents_in(history.recent_log(db, name, now - days * 86_400, now))
            if incident.closed_at or not incident.open_alerts
        ]
    return [
        {
            "wearer": name,
            "id": incident.id,
            "kind": incident.kind,
            "since": iso_time(incident.time),
            "reason": incident.reason,
            "by": incident.closed_by or next((said.by for said in incident.statements), None),
            "outcome": incident.outcome,
            "note": incident.note,
            "corrections": len(incident.corrections),
        }
        for incident, name in sorted(found, key=lambda each: each[0].time)
    ]


def find_alert(config: Config, start_of_id: str) -> dict[str, Any]:
    """Its `wearer`, `id` and `kind`. A `still_down` is corrected through its fall."""
    with history.opened(config.storage.folder) as db:
        found = {
            entry["id"]: {"wearer": wearer, "id": entry["id"], "kind": entry["event_type"]}
            for wearer, entry in history.logged_alerts(db, start_of_id)
            if not entry.get("fall")
        }
    return by_start_of_id(found, start_of_id, "closed alert", "kinegate alerts --closed")
