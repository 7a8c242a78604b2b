"""Topic names. A wearer's do not name the gateway, so a wearer can move to another."""

from typing import Literal


def wearer_topic(wearer: str, leaf: Literal["event", "activity", "status", "sensors", "#"]) -> str:
    return f"kinegate/wearer/{wearer}/{leaf}"


def gateway_topic(gateway: str, leaf: Literal["status", "engine"] = "status") -> str:
    return f"kinegate/gateway/{gateway}/{leaf}"
