"""Refuses forged requests, keeps each role to its own pages, and sets the protective headers."""

import ipaddress
import logging
import sqlite3
from collections.abc import Collection, Mapping
from contextlib import suppress
from urllib.parse import quote

from aiohttp import hdrs, web
from aiohttp.typedefs import Handler, Middleware
from yarl import URL

from engines.errors import KinegateError
from gateway.config.table import is_loopback
from gateway.storage.ward.logins import Role
from gateway.ward.home.commands import CommandError
from gateway.ward.web.context import LOGIN, WARD, Ward, first_page
from gateway.ward.web.responses import problem, see_other

log = logging.getLogger(__name__)

_HEADERS = {
    "Content-Security-Policy": (
        "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; "
        "connect-src 'self'; form-action 'self'; base-uri 'none'; frame-ancestors 'none'"
    ),
    "Cross-Origin-Opener-Policy": "same-origin",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
    "Server": "kinegate",
}


def guard(roles: Mapping[Handler, Collection[Role]], public: Collection[Handler]) -> Middleware:
    """A handler that is in neither is open to nobody."""

    @web.middleware
    async def check(request: web.Request, handler: Handler) -> web.StreamResponse:
        ward, wanted = request.app[WARD], request.match_info.handler
        if refusal := _refusal(ward, request):
            return web.Response(status=403, text=refusal)
        if wanted not in public:
            if not (viewer := ward.viewer(request)):
                if request.method == "POST":
                    return problem(request, 401, "Not saved: your login has ended. Log in again.")
                return see_other(f"/login?next={quote(request.raw_path, safe='/')}")
            request[LOGIN] = login = viewer.login
            wearer = request.match_info.get("wearer")
            is_theirs = login.role != "relative" or wearer in (None, login.wearer)
            if request.match_info.http_exception:
                return problem(request, 404, "There is no such page.")
            if not (login.role in roles.get(wanted, ()) and is_theirs):
                if request.path == "/":
                    return see_other(first_page(login))
                return problem(request, 403, "Your login does not allow this.")
        return await _answer(request, handler)

    return check


async def add_headers(request: web.Request, response: web.StreamResponse) -> None:
    response.headers.update(_HEADERS)
    # Only the scripts and style sheets may be kept on the device.
    is_file = isinstance(response, web.FileResponse)
    response.headers["Cache-Control"] = "no-cache" if is_file else "no-store"


def client_address(request: web.Request) -> str:
    """A proxy adds the address that it saw to the end of the list. The rest can be made up."""
    forwarded = ",".join(request.headers.getall(hdrs.X_FORWARDED_FOR, ()))
    if request.app[WARD].settings.ward.proxy and forwarded:
        return forwarded.rpartition(",")[2].strip()[:64]
    return request.remote or ""


async def _answer(request: web.Request, handler: Handler) -> web.StreamResponse:
    try:
        return await handler(request)
    except web.HTTPClientError as error:
        return problem(request, error.status, error.text or error.reason)
    except CommandError as error:
        return problem(request, 503, str(error))
    except KinegateError as error:
        return problem(request, 400, str(error))
    except sqlite3.Error as error:
        log.error("cannot read the page's database: %s", error)
        return problem(request, 503, "The record cannot be read. Alerts are still shown.")


def _refusal(ward: Ward, request: web.Request) -> str | None:
    proxy = ward.settings.ward.proxy
    with suppress(ValueError):
        own = URL(proxy.url) if proxy else request.url
        if proxy and ipaddress.ip_address(request.remote or "") != proxy.address:
            return f"Use {proxy.url}"
        # Another site's name can be pointed at this machine, and a certificate would not fit it.
        if not (ward.is_secure or is_loopback(own.host or "")):
            return "This page answers only as localhost. For a proxy, declare ward.proxy."
        only_reads = request.method in ("GET", "HEAD") and hdrs.UPGRADE not in request.headers
        origin = URL(request.headers.get(hdrs.ORIGIN, ""))
        if only_reads or _site(origin) == _site(own):
            return None
    return "This request did not come from the ward page."


def _site(url: URL) -> tuple[str, str | None, int | None]:
    return url.scheme, url.host, url.port
