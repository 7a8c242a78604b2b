"""The home's incidents: the list, its export, one incident, corrections and logged falls."""

import logging
import math
import time
from datetime import datetime

from aiohttp import web

from engines.errors import KinegateError
from gateway.config.calendar import local_time
from gateway.core.commands import Command
from gateway.core.events import AlertAmended
from gateway.core.wording import OUTCOMES
from gateway.storage.incidents import FALL_OUTCOMES, Incident
from gateway.storage.ward import queries
from gateway.ward.home.commands import CommandRefusedError
from gateway.ward.home.payloads import EventPayload
from gateway.ward.web.actions import command_of, note_in, resident_named, send
from gateway.ward.web.context import LOGIN, WARD, path_of
from gateway.ward.web.incident_csv import incidents_csv
from gateway.ward.web.incident_filter import OUTCOME_CHOICES, IncidentFilter
from gateway.ward.web.regions import Board
from gateway.ward.web.responses import form_of, page, see_other
from gateway.ward.web.views import room_order

log = logging.getLogger(__name__)

_ROWS_A_PAGE = 50


async def incident_list(request: web.Request) -> web.Response:
    ward, wanted = request.app[WARD], _filter(request)
    read, selection = ward.service.database.read, wanted.selection(ward.settings.care)
    figures = await read(queries.incident_figures, selection)
    pages = max(1, math.ceil(figures.incidents / _ROWS_A_PAGE))
    asked = request.query.get("page", "")[:9]
    number = min(pages, max(1, int(asked))) if asked.isdecimal() else 1
    residents = (await read(queries.known_residents)).values()
    return page(
        request,
        "incidents",
        wanted=wanted,
        figures=figures,
        rows=await read(queries.incidents, selection, _ROWS_A_PAGE, _ROWS_A_PAGE * (number - 1)),
        residents={
            each.wearer: each
            for each in sorted(residents, key=lambda r: room_order(r.room, r.name or r.wearer))
        },
        still_open=ward.service.home.open_incidents(),
        outcome_choices=OUTCOME_CHOICES,
        page_number=number,
        pages=pages,
    )


async def export(request: web.Request) -> web.Response:
    ward, wanted = request.app[WARD], _filter(request)
    care = ward.settings.care
    body = await ward.service.database.read(incidents_csv, wanted.selection(care), care)
    log.info("%s exported the incidents of %s to %s", request[LOGIN].login, *wanted[:2])
    disposition = f'attachment; filename="incidents-{wanted.first}-to-{wanted.last}.csv"'
    headers = {"Content-Disposition": disposition}
    return web.Response(body=body, content_type="text/csv", charset="utf-8", headers=headers)


async def incident_page(request: web.Request) -> web.Response:
    service, incident = request.app[WARD].service, await _incident(request)
    wearer = request.match_info["wearer"]
    return page(
        request,
        "incident",
        incident=incident,
        residents=await service.database.read(queries.known_residents),
        is_open=(wearer, incident.id) in service.home.open_incidents(),
        outcomes=OUTCOMES,
    )


async def amend(request: web.Request) -> web.Response:
    form = await form_of(request)
    was_added = await correct_incident(request, form.get("outcome") or None, note_in(form))
    return see_other(f"{request.rel_url.raw_path}{'?done=amend' * was_added}")


async def correct_incident(request: web.Request, outcome: str | None, note: str | None) -> bool:
    """Returns whether this differs from what the record says. None leaves a part as it is."""
    service, incident = request.app[WARD].service, await _incident(request)
    outcome = None if outcome == incident.outcome else outcome
    note = None if note == (incident.note or "") else note
    if outcome is None and note is None:
        return False
    wearer, fields = request.match_info["wearer"], {"outcome": outcome, "note": note}
    once_for = wearer, len(incident.statements)
    command = command_of(request, once_for=once_for, action="amend", alert=incident.id, **fields)
    if wearer in service.home.residents:
        try:
            await send(request, wearer, command)
            return True
        except CommandRefusedError:
            if (wearer, incident.id) in service.home.open_incidents():
                raise
    # They have left, or their gateway is too new to know of it. This record still takes it.
    service.recorder.event(wearer, _correction(wearer, command), time.time())
    await service.save()
    return True


async def log_fall_form(request: web.Request) -> web.Response:
    ward = request.app[WARD]
    return page(
        request,
        "log_fall",
        tiles=Board(ward).tiles,
        chosen=request.query.get("resident", ""),
        outcomes=FALL_OUTCOMES,
        local_now=f"{local_time(time.time(), ward.settings.care):%Y-%m-%dT%H:%M}",
    )


async def log_fall(request: web.Request) -> web.Response:
    form, care = await form_of(request), request.app[WARD].settings.care
    wearer = resident_named(request, form.get("resident", "")).wearer
    try:
        typed = datetime.fromisoformat(form.get("happened", ""))
        happened = typed.replace(tzinfo=typed.tzinfo or care.zone).astimezone()
    except (ValueError, OverflowError) as error:
        raise KinegateError("Say when it happened, like 2027-01-31 03:15.") from error
    command = command_of(
        request,
        once_for=wearer,
        action="log_fall",
        happened=happened,
        outcome=form.get("outcome") or None,
        note=note_in(form) or None,
        place=" ".join(form.get("place", "").split()) or None,
    )
    await send(request, wearer, command)
    return see_other(f"{path_of('residents', wearer)}?done=log_fall")


def _filter(request: web.Request) -> IncidentFilter:
    today = local_time(time.time(), request.app[WARD].settings.care).date()
    return IncidentFilter.of(request.query, today)


async def _incident(request: web.Request) -> Incident:
    service, wanted = request.app[WARD].service, request.match_info
    await service.save()
    found = await service.database.read(queries.incident, wanted["wearer"], wanted["incident"])
    if not found:
        raise web.HTTPNotFound(text="There is no such incident.")
    return found


def _correction(wearer: str, command: Command) -> EventPayload:
    said = command.by, command.outcome, command.note
    event = AlertAmended(wearer, time.time(), command.alert or "", *said)
    return EventPayload.model_validate(event.payload(0.0))
