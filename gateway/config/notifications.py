"""The tables that say who is told of an alert: the steps, the local alarm and the heartbeat."""

from typing import Annotated, Any

from pydantic import AfterValidator, Field, model_validator

from gateway.config.table import Credential, File, Minutes, Table
from gateway.core.alerts import ALERT_KINDS, EMERGENCY_KINDS, FALL_KINDS
from gateway.core.suggest import suggestion

# The key of the local command, and its name among the steps.
ALARM = "alarm.command"


def _alert_kinds(kinds: list[str]) -> list[str]:
    """Whoever is to hear of a fall also hears of one that may be, and of one that lasts."""
    for kind in kinds:
        if kind not in ALERT_KINDS:
            raise ValueError(f"no alert is of the kind {kind!r}. {suggestion(kind, ALERT_KINDS)}")
    return [k for k in ALERT_KINDS if k in kinds or ("fall" in kinds and k in FALL_KINDS)]


Kinds = Annotated[list[str], AfterValidator(_alert_kinds)]


class SecretUrl(Table):
    url_file: File | None = None
    url_credential: Credential | None = None

    @model_validator(mode="before")
    @classmethod
    def _url_is_not_here(cls, table: Any) -> Any:
        """Taken for a path, it would be repeated in an error, and be in every backup."""
        if isinstance(table, dict) and any("://" in str(value) for value in table.values()):
            raise ValueError("the URL is a secret. Put it in a file, and name that in url_file")
        return table

    @model_validator(mode="after")
    def _has_one_url(self) -> "SecretUrl":
        if bool(self.url_file) == bool(self.url_credential):
            raise ValueError("give url_file or url_credential, and not both")
        return self


class StepConfig(SecretUrl):
    after_minutes: Minutes = 0
    kinds: Kinds = Field(default=list(ALERT_KINDS))
    # None stands for all.
    wearers: list[str] | None = None

    def serves(self, wearer: str) -> bool:
        return self.wearers is None or wearer in self.wearers


class HeartbeatConfig(SecretUrl):
    every_seconds: float = Field(default=60, ge=1, le=86_400)


class AlarmConfig(Table):
    command: list[Annotated[str, Field(pattern=r"^[^\x00]*$")]] = Field(default_factory=list)
    # When, and for what, it runs although the broker has the alert.
    after_minutes: Minutes = 3
    kinds: Kinds = Field(default=[*EMERGENCY_KINDS, "test"])
