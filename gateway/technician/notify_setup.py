"""Offers in `kinegate setup` to add a notification step, so that a fall wakes somebody."""

from itertools import chain, count
from pathlib import Path
from typing import Any, NamedTuple

from engines.errors import KinegateError
from gateway.config.notifications import SecretUrl
from gateway.config.schema import Config
from gateway.config.secrets import read_url
from gateway.technician.screen import Screen

_QUESTION = "Its URL, such as ntfys://HOST/TOPIC or pover://USER@TOKEN, or Enter for none"


class NewStep(NamedTuple):
    name: str
    url: str
    # It is written together with the configuration.
    url_file: Path
    wearers: list[str] | None

    def changes(self) -> dict[tuple[str, ...], Any]:
        keys = {"url_file": self.url_file.name, "wearers": self.wearers}
        return {("notify", self.name, key): value for key, value in keys.items() if value}


def choose_step(
    screen: Screen, config_file: Path, config: Config, wearer: str, url_file: Path | None
) -> NewStep | None:
    """Asks only for a new wearer of whose fall no step would hear."""
    # Where steps are already shared out by wearer, a new one must not hear of the others.
    wearers = [wearer] if config.notify else None
    if url_file:
        url = _checked(*read_url(SecretUrl(url_file=url_file.absolute()), "--notify-url-file"))
    elif screen.interactive and wearer not in config.wearers and not config.fall_steps(wearer):
        url = _ask(screen, f"the alerts of {wearer}" if wearers else "all alerts on this gateway")
    else:
        return None
    names = chain(["carer"], (f"carer-{number}" for number in count(2)))
    files = ((name, config_file.with_suffix(f".{name}.url")) for name in names)
    name, file = next((n, f) for n, f in files if n not in config.notify and not f.exists())
    return NewStep(name, url, file, wearers) if url else None


def _ask(screen: Screen, which: str) -> str:
    screen.say(f"kinegate can send {which} to a phone, through a notification service.")
    while url := screen.ask(_QUESTION, "", ""):
        try:
            return _checked(url, "The answer")
        except KinegateError as error:
            screen.say(str(error), "yellow")
    return ""


def _checked(url: str, source: str) -> str:
    from gateway.notify.apprise_service import AppriseService

    AppriseService(url, source)
    return url
