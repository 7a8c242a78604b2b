"""Which gateway owns a wearer. Every gateway applies the same rule to the same candidacies."""

import math
from typing import NamedTuple

from gateway.care.record import Candidacy
from gateway.core.alerts import Alert

CANDIDACY_EVERY_S = 20.0
# For a gateway whose will never came, because the broker died with it or we are cut off.
_SILENT_FOR_S = 50.0
_BROKER_READ_WITHIN_S = 5.0


class HeardCandidacy(NamedTuple):
    candidacy: Candidacy
    # When it was made, on our monotonic clock.
    time: float


class Ownership:
    """What the broker has said of every gateway and wearer."""

    def __init__(self, gateway: str, now: float) -> None:
        self.gateway = gateway
        # Whether the broker has told us all that it retains since the last connect.
        self.is_current = False
        self._wait_until = now + _BROKER_READ_WITHIN_S
        self._offline: set[str] = set()
        # By wearer, then by gateway. Our own are only those from before this start.
        self._candidacies: dict[str, dict[str, HeardCandidacy]] = {}
        self._unmerged: dict[str, set[str]] = {}
        self._listed: dict[str, list[Alert]] = {}
        # The gateway that each wearer's status names.
        self.status_gateways: dict[str, str] = {}

    def is_reading(self, now: float) -> bool:
        """Whether what we know may still prove to have been overtaken while we were away."""
        return now < self._wait_until

    def connected(self, now: float) -> None:
        """Recent candidacies stand until they are renewed: the broker may have lost them."""
        self.is_current, self._wait_until = False, now + _BROKER_READ_WITHIN_S
        self._listed, self.status_gateways = {}, {}
        for wearer, candidacies in list(self._candidacies.items()):
            for gateway in [
                g for g, heard in candidacies.items() if now - heard.time >= _SILENT_FOR_S
            ]:
                self.set_candidacy(wearer, gateway, None)

    def retained_read(self) -> None:
        self.is_current, self._wait_until = True, -math.inf

    def disconnected(self) -> None:
        self.is_current, self._wait_until = False, -math.inf

    def set_online(self, gateway: str, *, online: bool) -> None:
        (self._offline.discard if online else self._offline.add)(gateway)

    def set_candidacy(self, wearer: str, gateway: str, heard: HeardCandidacy | None) -> None:
        if heard:
            self._candidacies.setdefault(wearer, {})[gateway] = heard
            self._unmerged.setdefault(wearer, set()).add(gateway)
        elif wearer in self._candidacies:
            self._candidacies[wearer].pop(gateway, None)
            if not self._candidacies[wearer]:
                del self._candidacies[wearer]

    def set_listed(self, wearer: str, alerts: list[Alert]) -> None:
        """The open alerts on the wearer's own topic."""
        if alerts:
            self._listed[wearer] = alerts
        else:
            self._listed.pop(wearer, None)

    def forget(self, wearer: str) -> None:
        """What is ours of a wearer whom we no longer know."""
        self.set_candidacy(wearer, self.gateway, None)
        self._unmerged[wearer] = set(self._candidacies.get(wearer, ()))
        if not self._unmerged[wearer]:
            del self._unmerged[wearer]
        self._listed.pop(wearer, None)
        self.status_gateways.pop(wearer, None)

    def left_by_us(self) -> set[str]:
        """The wearers who have something of ours on the broker."""
        named = {name for name, gateway in self.status_gateways.items() if gateway == self.gateway}
        return named | {
            name for name, candidacies in self._candidacies.items() if self.gateway in candidacies
        }

    def has_news_of(self, wearer: str) -> bool:
        return wearer in self._unmerged or wearer in self._listed

    def take_unmerged(self, wearer: str) -> dict[str, HeardCandidacy]:
        candidacies = self._candidacies.get(wearer, {})
        return {
            g: candidacies[g] for g in sorted(self._unmerged.pop(wearer, ())) if g in candidacies
        }

    def take_listed(self, wearer: str) -> list[Alert]:
        return self._listed.pop(wearer, [])

    def others(self, wearer: str) -> dict[str, Candidacy]:
        """The other gateways' candidacies, also of those that are not running."""
        candidacies = self._candidacies.get(wearer, {})
        return {
            gateway: heard.candidacy
            for gateway, heard in candidacies.items()
            if gateway != self.gateway
        }

    def owner(self, wearer: str, cause: str | None, epoch: int, now: float) -> str:
        """`cause` and `epoch` are this gateway's own."""
        ranks = {
            gateway: _rank(candidacy.cause, candidacy.epoch)
            for gateway, (candidacy, time) in self._candidacies.get(wearer, {}).items()
            if gateway not in self._offline and now - time < _SILENT_FOR_S
        } | {self.gateway: _rank(cause, epoch)}
        return max(sorted(ranks), key=ranks.__getitem__)


def _rank(cause: str | None, epoch: int) -> tuple[bool, bool, bool, int]:
    """Running, then configured, then monitoring, then the last owner. Names break a tie."""
    return cause != "stopped", cause != "removed", cause is None, epoch
