"""The one TOML file that configures a gateway."""

import ipaddress
import re
from pathlib import Path
from typing import Annotated, Any

import tomli
from pydantic import (
    AfterValidator,
    BaseModel,
    ConfigDict,
    Field,
    ValidationError,
    ValidationInfo,
    field_validator,
    model_validator,
)

from engines.bundle import ACTIVITY_BUNDLE, FALL_BUNDLE
from engines.errors import KinegateError
from engines.gpu.options import Backend, Precision
from engines.storage import cache_folder
from gateway.motion.samples import POSITIONS
from gateway.places import default_state_folder
from gateway.sensors.drivers import find_driver
from gateway.suggest import suggestion

_LARGEST_FILE_BYTES = 1_000_000


def _topic_safe(name: str) -> str:
    if not re.fullmatch(r"[\w-]{1,64}", name):
        raise ValueError("a name is part of MQTT topics: use 1 to 64 letters, digits, - or _")
    return name


def _bluetooth_address(address: str) -> str:
    if not re.fullmatch(r"[0-9A-F]{2}([:-][0-9A-F]{2}){5}", address := address.strip().upper()):
        raise ValueError("write a Bluetooth address like 0C:8C:DC:12:34:56")
    return address.replace("-", ":")


def _known_driver(name: str) -> str:
    try:
        find_driver(name.lower())
    except KinegateError as error:
        raise ValueError(str(error)) from error
    return name.lower()


def _bare_host(host: str) -> str:
    if not re.fullmatch(r"[\w-]{1,63}(\.[\w-]{1,63})*\.?|[0-9a-fA-F]*:[0-9a-fA-F]*:[\w:.%]*", host):
        raise ValueError("give only the host's name or address; the port has a key of its own")
    return host


def _beside_config(path: Path, info: ValidationInfo) -> Path:
    return _config_file(info).parent / path.expanduser()


def _config_file(info: ValidationInfo) -> Path:
    return Path(info.context or "kinegate.toml")


Name = Annotated[str, AfterValidator(_topic_safe)]
File = Annotated[Path, Field(strict=False), AfterValidator(_beside_config)]


class _Table(BaseModel):
    model_config = ConfigDict(frozen=True, strict=True)

    @model_validator(mode="before")
    @classmethod
    def _only_known_keys(cls, table: Any) -> Any:
        if not isinstance(table, dict):
            raise ValueError(f"should be a table with the keys {', '.join(cls.model_fields)}")
        for key in table:
            if key not in cls.model_fields:
                raise ValueError(f"unknown key {key!r}. {suggestion(key, cls.model_fields)}")
        return table


class DeviceConfig(_Table):
    driver: Annotated[str, AfterValidator(_known_driver)]
    address: Annotated[str, AfterValidator(_bluetooth_address)]


class WearerConfig(_Table):
    wrist: DeviceConfig | None = None
    chest: DeviceConfig | None = None
    ankle: DeviceConfig | None = None

    @property
    def devices(self) -> dict[str, DeviceConfig]:
        return {position: device for position in POSITIONS if (device := getattr(self, position))}

    @model_validator(mode="after")
    def _wears_something(self) -> "WearerConfig":
        if not self.devices:
            raise ValueError(f"give at least one of {', '.join(POSITIONS)}")
        return self


class BrokerConfig(_Table):
    host: Annotated[str, AfterValidator(_bare_host)] = "localhost"
    port: int | None = Field(default=None, ge=1, le=65535)
    tls: bool | None = None
    ca_file: File | None = None
    username: str | None = None
    password_file: File | None = None

    @property
    def uses_tls(self) -> bool:
        """Unless told otherwise, nothing leaves this machine in plain text."""
        if self.tls is not None:
            return self.tls
        try:
            local = ipaddress.ip_address(self.host).is_loopback
        except ValueError:
            local = self.host.lower() == "localhost"
        return bool(self.ca_file) or not local

    @property
    def endpoint(self) -> tuple[str, int]:
        return self.host, self.port or (8883 if self.uses_tls else 1883)

    @model_validator(mode="after")
    def _password_has_a_user(self) -> "BrokerConfig":
        if self.password_file and not self.username:
            raise ValueError("password_file needs a username")
        return self


class BluetoothConfig(_Table):
    adapters: list[Annotated[str, Field(pattern=r"^hci[0-9]+$")]] = Field(default_factory=list)
    acquire_notify: bool = False


class ModelConfig(_Table):
    path: File = ACTIVITY_BUNDLE
    falls: File = FALL_BUNDLE
    backend: Backend = "auto"
    precision: Precision = "fp32"
    cache: File = Field(default_factory=lambda: cache_folder("plans"))


class StorageConfig(_Table):
    folder: File = Field(default=None, validate_default=True)  # type: ignore[assignment]
    keep_days: int = Field(default=400, ge=1, le=3660)
    most_megabytes: int = Field(default=500, ge=1, le=1_000_000)

    @field_validator("folder", mode="before")
    @classmethod
    def _by_default(cls, folder: Any, info: ValidationInfo) -> Any:
        return default_state_folder(_config_file(info)) if folder is None else folder


class Config(_Table):
    gateway: Name
    broker: BrokerConfig = Field(default_factory=BrokerConfig)
    bluetooth: BluetoothConfig = Field(default_factory=BluetoothConfig)
    model: ModelConfig = Field(default_factory=ModelConfig)
    storage: StorageConfig = Field(default={}, validate_default=True)  # type: ignore[assignment]
    wearers: dict[Name, WearerConfig] = Field(min_length=1)

    @model_validator(mode="after")
    def _each_device_once(self) -> "Config":
        places: dict[str, str] = {}
        for name, wearer in self.wearers.items():
            for position, device in wearer.devices.items():
                place = f"wearers.{name}.{position}"
                if (first := places.setdefault(device.address, place)) != place:
                    raise ValueError(f"{first} and {place} both have the address {device.address}")
        return self


def load_config(path: Path) -> Config:
    with path.open("rb") as file:
        content = file.read(_LARGEST_FILE_BYTES + 1)
    if len(content) > _LARGEST_FILE_BYTES:
        raise KinegateError(f"{path}: a configuration may be 1 MB at most. Is this the right file?")
    try:
        return Config.model_validate(tomli.loads(content.decode("utf-8-sig")), context=path)
    except UnicodeDecodeError as error:
        raise KinegateError(f"{path}: this is not UTF-8 text. Save it as UTF-8.") from error
    except tomli.TOMLDecodeError as error:
        raise KinegateError(f"{path}: not valid TOML: {error}") from error
    except ValidationError as error:
        raise KinegateError(f"{path}: {describe(error)}") from error


def describe(error: ValidationError) -> str:
    """The first problem and its key. Values are left out, since one may be a misplaced secret."""
    first = error.errors()[0]
    key = ".".join(str(part) for part in first["loc"] if part != "[key]")
    problem = "this key is missing; add it" if first["type"] == "missing" else first["msg"]
    return ": ".join(filter(None, (key, problem.removeprefix("Value error, "))))
