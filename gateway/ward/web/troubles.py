"""Every way in which the server knows that it does not know, in words for the people on shift."""

from collections import defaultdict
from collections.abc import Iterator
from typing import NamedTuple

from gateway.storage.ward.logins import Login
from gateway.ward.formats import counted, recent_time
from gateway.ward.home.service import HomeService
from gateway.ward.home.state import Doubt, Home, Resident
from gateway.ward.web.context import STAFF
from gateway.ward.web.views import Moment

_MOST_NAMED = 6
_GAP_SHOWN_FROM_S, _GAP_SHOWN_FOR_S = 10.0, 1800.0
_TITLES: dict[Doubt, str] = {
    "gateway": "The gateway {} is silent",
    "no_word": "The gateway {} has no word of everyone",
    "refused": "Alerts from the gateway {} cannot get through",
    "unreadable": "Alerts from the gateway {} cannot be read",
}


class Trouble(NamedTuple):
    key: str
    title: str
    advice: str
    # Whether an alert could be missed. Only then does it sound.
    is_blind: bool = True
    # A page to look at, and the link's text.
    link: tuple[str, str] | None = None


def troubles_for(
    login: Login, service: HomeService, doubts: dict[str, Doubt], now: float, moment: Moment
) -> Iterator[Trouble]:
    home, is_staff = service.home, login.role in STAFF
    if not home.is_connected:
        advice = "New alerts will not show here."
        advice += " Check on residents in person, and call the technician." if is_staff else ""
        yield Trouble("broker", "No connection to the gateways", advice)
    elif login.role == "relative":
        if login.wearer not in home.residents or login.wearer in doubts:
            yield Trouble(
                "unknown", "There is no word at the moment", "A fall would not show here."
            )
    elif not home.residents:
        advice = "No gateway has told of a resident, so no alert can show. Call the technician."
        yield Trouble("nobody", "Nobody is monitored", advice)
    else:
        yield from _doubted(home, doubts, names_shown=is_staff)
    if login.role != "relative":
        yield from _lesser_troubles(service, now)
    gap = service.last_gap
    is_notable = gap and gap.until - gap.start >= _GAP_SHOWN_FROM_S
    if is_staff and gap and is_notable and moment.unix - gap.until < _GAP_SHOWN_FOR_S:
        start, end = (recent_time(time, moment.unix, moment.care) for time in gap[1:])
        title, link = f"{gap.what} from {start} to {end}", ("/handover", "See what happened")
        yield Trouble("gap", title, "It is back.", False, link)


def _doubted(home: Home, doubts: dict[str, Doubt], *, names_shown: bool) -> Iterator[Trouble]:
    groups: dict[tuple[Doubt, str], list[Resident]] = defaultdict(list)
    for wearer, doubt in doubts.items():
        resident = home.residents[wearer]
        groups[doubt, resident.known.gateway or "(unknown)"].append(resident)
    for (doubt, gateway), residents in groups.items():
        who = counted(len(residents), "resident")
        if names_shown and len(residents) <= _MOST_NAMED:
            who = ", ".join(resident.name for resident in residents)
        advice = f"Alerts will not show for {who}."
        advice += " Check on them in person, and call the technician." if names_shown else ""
        key = f"{doubt}:{gateway}:{len(residents)}"
        yield Trouble(key, _TITLES[doubt].format(gateway), advice)


def _lesser_troubles(service: HomeService, now: float) -> Iterator[Trouble]:
    home, tell = service.home, "Tell the technician."
    if service.database.failure:
        title = "This page cannot write its record"
        yield Trouble("disk", title, f"Alerts still show. {tell}", False)
    if service.database.lacks_history:
        title = "Earlier incidents are unavailable"
        advice = f"This page's record was damaged, and has begun again. Alerts still show. {tell}"
        yield Trouble("history", title, advice, False)
    residents = home.residents.values()
    # A gateway's own login may read statuses and alerts, but neither sensors nor events.
    monitored = [each for each in residents if each.status and each.status.monitored]
    if monitored and not any(each.sensors for each in monitored):
        title = "The broker keeps some topics from this page"
        yield Trouble("topics", title, f"{tell} Its login must read kinegate/#.", False)
    needed = {resident.known.gateway for resident in residents}
    for name, gateway in home.gateways.items() if home.is_connected else ():
        if gateway.is_silent(now):
            if name not in needed:
                title = f"The gateway {name} is silent"
                yield Trouble(f"spare:{name}", title, f"Nobody depends on it now. {tell}", False)
        elif gateway.health and any(key.startswith("notify") for key in gateway.health.failing):
            title = f"The gateway {name} cannot reach some phones"
            yield Trouble(f"phones:{name}", title, f"Alerts still show here. {tell}", False)
