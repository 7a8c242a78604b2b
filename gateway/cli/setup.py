"""`kinegate setup`."""

from pathlib import Path
from typing import Annotated, Any, get_args

from typer import Option

from engines.errors import KinegateError
from gateway.cli.options import AsJson, ConfigFile
from gateway.cli.technician import PositionName, Simulate, Wearer, Yes, open_context, print_report
from gateway.config.paths import SYSTEM_CONFIG
from gateway.core.suggest import suggestion

_POSITIONS = get_args(PositionName)


def setup(
    wearer: Wearer = None,
    position: Annotated[
        list[str] | None,
        Option(
            metavar="NAME",
            help="Assign only this one: wrist, chest or ankle. May be repeated.",
            autocompletion=lambda: list(_POSITIONS),
        ),
    ] = None,
    sensor: Annotated[
        list[str] | None,
        Option(
            metavar="POSITION=ID",
            help="Assign with no shake, by address or the end of its name. May be repeated.",
        ),
    ] = None,
    spare: Annotated[
        bool, Option("--spare", help="Add it beside the position's sensor, not in its place.")
    ] = False,
    returning: Annotated[
        bool, Option("--returning", help="They were discharged, and go on with their history.")
    ] = False,
    gateway: Annotated[str | None, Option(metavar="NAME", help="Default: the host's.")] = None,
    broker: Annotated[str | None, Option(metavar="HOST:PORT", help="Default: localhost.")] = None,
    username: Annotated[str | None, Option(metavar="NAME", help="For the broker.")] = None,
    password_file: Annotated[
        Path | None, Option(metavar="FILE", help="Holds its password.")
    ] = None,
    ca_file: Annotated[Path | None, Option(metavar="FILE", help="Its authority, for TLS.")] = None,
    tls: Annotated[bool | None, Option(help="Default: on, except on loopback.")] = None,
    broker_test: Annotated[bool, Option(help="Send a message there and back.")] = True,
    notify_url_file: Annotated[
        Path | None, Option(metavar="FILE", help="Holds the URL of a phone to tell of alerts.")
    ] = None,
    proxy: Annotated[
        list[str] | None,
        Option(metavar="HOST", help="Add this ESPHome proxy, not a wearer. May be repeated."),
    ] = None,
    find_proxies: Annotated[
        bool, Option("--find-proxies", help="Search the network for proxies, and add them.")
    ] = False,
    network: Annotated[
        str | None, Option(metavar="IP", help="Search only where the board has this address.")
    ] = None,
    proxy_key_file: Annotated[
        Path | None, Option(metavar="FILE", help="Holds the proxies' encryption key.")
    ] = None,
    place: Annotated[str | None, Option(metavar="TEXT", help="Where the proxy is.")] = None,
    config: ConfigFile = SYSTEM_CONFIG,
    yes: Yes = False,
    as_json: AsJson = False,
    simulate: Simulate = False,
) -> None:
    """Add a wearer or a spare, or swap a sensor, by shaking each. Or add proxies."""
    if proxy or find_proxies:
        from gateway.technician.proxy_setup import ProxyOptions, add_proxies

        if simulate or wearer or sensor or position or (proxy and find_proxies):
            raise KinegateError("give --proxy or --find-proxies alone, and add wearers afterwards.")
        wanted = ProxyOptions(proxy or [], network, proxy_key_file, place)
        with open_context(config, simulate=False, yes=yes, unconfigured=True) as context:
            print_report(add_proxies(context, wanted), as_json=as_json)
        return
    from gateway.technician.broker_setup import parse_broker_address
    from gateway.technician.setup import SetupOptions, set_up

    named = {}
    for where, _, name in (text.partition("=") for text in sensor or []):
        if not name.strip() or _position(where) in named:
            raise KinegateError("write --sensor as POSITION=ID, once for each position.")
        named[_position(where)] = name.strip()
    keys: dict[str, Any] = {"username": username, "tls": tls}
    for key, path in (("password_file", password_file), ("ca_file", ca_file)):
        keys[key] = path and str(path.absolute())
    keys = {key: value for key, value in keys.items() if value is not None}
    keys |= {} if broker is None else parse_broker_address(broker)
    positions = [*map(_position, position or [])]
    options = SetupOptions(
        gateway, wearer, positions, named, keys, broker_test, spare, notify_url_file, returning
    )
    with open_context(config, simulate=simulate, yes=yes, unconfigured=True) as context:
        print_report(set_up(context, options), as_json=as_json)


def _position(name: str) -> str:
    if name.lower() not in _POSITIONS:
        raise KinegateError(f"unknown position {name!r}. {suggestion(name, _POSITIONS)}")
    return name.lower()
