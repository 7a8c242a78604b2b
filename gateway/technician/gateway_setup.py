"""What `kinegate setup` asks of a new gateway: its name and its time zone."""

import re
import socket
from collections.abc import Collection
from typing import Annotated

from pydantic import AfterValidator

from gateway.config.calendar import lacks_time_zone
from gateway.config.schema import CareConfig, Name, TimeZone
from gateway.technician.context import CommandContext


def choose_gateway_name(
    context: CommandContext, given: str | None, running: Collection[str]
) -> str:
    """Boards come with one host name, and two gateways of one name disconnect each other."""

    def unused(name: str) -> str:
        if name in running:
            raise ValueError(f"a gateway named {name} already runs on this broker; choose another")
        return name

    host = re.sub(r"[^\w-]", "-", socket.gethostname().partition(".")[0])[:64] or "gateway"
    question = "A name for this gateway, unlike any other on the broker"
    kind = Annotated[Name, AfterValidator(unused)]
    return context.answer(kind, given, question, "--gateway", host)


def choose_time_zone(context: CommandContext, care: CareConfig) -> str | None:
    """With a wrong one, the day's limits for stillness would apply to someone asleep."""
    if not (context.screen.interactive and lacks_time_zone(care)):
        return None
    question = "This board is on UTC. The time zone for the night's hours, such as Europe/Berlin"
    return context.answer(TimeZone, None, question, "", "UTC")
