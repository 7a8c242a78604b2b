"""What the configuration's tables share."""

import ipaddress
import re
from collections.abc import Collection, Iterable
from pathlib import Path
from typing import Annotated, Any

from pydantic import AfterValidator, BaseModel, ConfigDict, Field, ValidationInfo, model_validator

from gateway.core.suggest import suggestion


def is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host.lower() == "localhost"


def require_known_keys(keys: Iterable[str], known: Collection[str]) -> None:
    for key in keys:
        if key not in known:
            raise ValueError(f"unknown key {key!r}. {suggestion(key, known)}")


def _bare_host(host: str) -> str:
    if not re.fullmatch(r"[\w-]{1,63}(\.[\w-]{1,63})*\.?|[0-9a-fA-F]*:[0-9a-fA-F]*:[\w:.%]*", host):
        raise ValueError("give only the host's name or address; the port has a key of its own")
    return host


def _beside_config(path: Path, info: ValidationInfo) -> Path:
    return config_file(info).parent / path.expanduser()


def config_file(info: ValidationInfo) -> Path:
    return Path(info.context or "kinegate.toml")


Host = Annotated[str, AfterValidator(_bare_host)]
Credential = Annotated[str, Field(pattern=r"^\w[\w.-]*$")]
File = Annotated[Path, Field(strict=False), AfterValidator(_beside_config)]
Minutes = Annotated[float, Field(ge=0, le=7 * 24 * 60)]


class Table(BaseModel):
    model_config = ConfigDict(frozen=True, strict=True)

    @model_validator(mode="before")
    @classmethod
    def _only_known_keys(cls, table: Any) -> Any:
        if not isinstance(table, dict):
            raise ValueError(f"should be a table with the keys {', '.join(cls.model_fields)}")
        require_known_keys(table, cls.model_fields)
        return table
