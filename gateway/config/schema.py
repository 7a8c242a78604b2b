"""The one TOML file that configures a gateway."""

import ipaddress
import re
from collections.abc import Mapping
from datetime import time, tzinfo
from pathlib import Path
from typing import Annotated, Any, TypeVar
from zoneinfo import ZoneInfo

import tomli
from pydantic import (
    AfterValidator,
    BaseModel,
    Field,
    IPvAnyAddress,
    PrivateAttr,
    ValidationError,
    ValidationInfo,
    field_validator,
    model_validator,
)

from engines.bundle import ACTIVITY_BUNDLE, FALL_BUNDLE
from engines.errors import KinegateError
from engines.gpu.options import Backend, Precision
from engines.storage import cache_folder
from gateway.config.notifications import ALARM, AlarmConfig, HeartbeatConfig, StepConfig
from gateway.config.paths import default_state_folder, default_ward_folder
from gateway.config.table import Credential, File, Host, Minutes, Table, config_file, is_loopback
from gateway.core.devices import WornDevice
from gateway.core.labels import FallSensitivity
from gateway.core.validation import describe
from gateway.motion.samples import POSITIONS
from gateway.sensors.drivers import find_driver

T = TypeVar("T", bound=BaseModel)

PROXY_PORT = 6053
_LARGEST_FILE_BYTES = 1_000_000


def is_name(name: str) -> bool:
    return bool(re.fullmatch(r"[\w-]{1,64}", name))


def _topic_safe(name: str) -> str:
    if not is_name(name):
        raise ValueError("a name is part of MQTT topics: use 1 to 64 letters, digits, - or _")
    return name


def _one_line(text: str) -> str:
    text = " ".join(text.split())
    # Persian and Indic names are spelt with the two zero-width joiners.
    if not (0 < len(text) <= 64 and re.sub("[\u200c\u200d]", "", text).isprintable()):
        raise ValueError("write 1 to 64 printable characters")
    return text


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


def _known_zone(name: str) -> str:
    try:
        return ZoneInfo(name).key
    except (KeyError, ValueError, OSError) as error:
        raise ValueError("name a time zone, such as Europe/Berlin") from error


def _topic_prefix(prefix: str) -> str:
    if not re.fullmatch(r"[\w-]{1,64}(/[\w-]{1,64}){0,4}", prefix):
        raise ValueError("use letters, digits, - or _, with / between levels")
    return prefix


Name = Annotated[str, AfterValidator(_topic_safe)]
Text = Annotated[str, AfterValidator(_one_line)]
DriverName = Annotated[str, AfterValidator(_known_driver)]
TimeZone = Annotated[str, AfterValidator(_known_zone)]
Address = Annotated[str, AfterValidator(_bluetooth_address)]


class DeviceConfig(Table):
    driver: DriverName
    address: Address


class PositionConfig(DeviceConfig):
    spares: list[DeviceConfig] = Field(default_factory=list, max_length=4)


class CareConfig(Table):
    timezone: TimeZone | None = None
    night_from: time = time(22)
    night_until: time = time(7)
    no_movement_minutes: Minutes = 90
    night_no_movement_minutes: Minutes = 240
    not_worn_minutes: Minutes = 29
    night_not_worn_minutes: Minutes = 59
    sitting_minutes: Minutes = 120
    fall_sensitivity: FallSensitivity = "normal"
    still_down_seconds: float = Field(default=60, ge=10, le=3600)
    not_monitored_minutes: float = Field(default=1, gt=0, le=24 * 60)
    repeat_minutes: float = Field(default=2, ge=0.05, le=24 * 60)
    claim_minutes: float = Field(default=5, ge=0.05, le=60)
    battery_low_percent: int = Field(default=20, ge=0, le=90)
    check_in: bool = True
    _default_zone: tzinfo | None = PrivateAttr(None)

    @property
    def zone(self) -> tzinfo | None:
        """Nothing stands for the system's."""
        return ZoneInfo(self.timezone) if self.timezone else self._default_zone

    def with_default_zone(self, zone: tzinfo | None) -> "CareConfig":
        """For a recording, whose zone may have no name."""
        care = self.model_copy()
        care._default_zone = zone
        return care

    @field_validator("night_from", "night_until", mode="before")
    @classmethod
    def _time_of_day(cls, given: Any) -> Any:
        if isinstance(given, time):
            return given
        if not (parts := re.fullmatch(r"([01]?\d|2[0-3]):([0-5]\d)(?::00)?", str(given))):
            raise ValueError('write a time of day in quotes, like "22:00"')
        return time(int(parts[1]), int(parts[2]))


class WearerConfig(Table):
    name: Text | None = None
    room: Text | None = None
    wrist: PositionConfig | None = None
    chest: PositionConfig | None = None
    ankle: PositionConfig | None = None
    care: CareConfig = Field(default_factory=CareConfig)

    @property
    def devices(self) -> dict[str, DeviceConfig]:
        """Without the spares."""
        return {position: own[0] for position, own in self.devices_with_spares.items()}

    @property
    def devices_with_spares(self) -> dict[str, list[DeviceConfig]]:
        return {
            position: [DeviceConfig(driver=own.driver, address=own.address), *own.spares]
            for position in POSITIONS
            if (own := getattr(self, position))
        }

    @model_validator(mode="after")
    def _wears_something(self) -> "WearerConfig":
        if not self.devices:
            raise ValueError(f"give at least one of {', '.join(POSITIONS)}")
        return self


class BrokerConfig(Table):
    host: Host = "localhost"
    port: int | None = Field(default=None, ge=1, le=65535)
    tls: bool | None = None
    mqtt5: bool = True
    ca_file: File | None = None
    certificate_name: Host | None = None
    username: str | None = None
    password_file: File | None = None
    password_credential: Credential | None = None
    cert_file: File | None = None
    key_file: File | None = None

    @property
    def uses_tls(self) -> bool:
        """Unless told otherwise, nothing leaves this machine in plain text."""
        if self.tls is not None:
            return self.tls
        has_certificate = self.ca_file or self.cert_file or self.certificate_name
        return bool(has_certificate) or not is_loopback(self.host)

    @property
    def endpoint(self) -> tuple[str, int]:
        return self.host, self.port or (8883 if self.uses_tls else 1883)

    @model_validator(mode="after")
    def _login_is_whole(self) -> "BrokerConfig":
        if self.password_file and self.password_credential:
            raise ValueError("give password_file or password_credential, not both")
        for key, needed in (
            ("password_file", "username"),
            ("password_credential", "username"),
            ("key_file", "cert_file"),
        ):
            if getattr(self, key) and not getattr(self, needed):
                raise ValueError(f"{key} needs a {needed}")
        if self.cert_file and not self.uses_tls:
            raise ValueError("cert_file needs TLS; remove tls = false")
        return self


class WardProxyConfig(Table):
    # What people type. The proxy holds its certificate.
    url: str = Field(pattern=r"^https://[\w.:\[\]-]+/?$")
    # Where the proxy's requests come from. All others are refused.
    address: IPvAnyAddress = ipaddress.ip_address("127.0.0.1")


class WardConfig(Table):
    host: Host = "127.0.0.1"
    port: int = Field(default=8470, ge=0, le=65535)
    cert_file: File | None = None
    key_file: File | None = None
    proxy: WardProxyConfig | None = None
    # The page's own login to the broker. By default, the gateway's.
    broker: BrokerConfig | None = None
    login_hours: float = Field(default=13, gt=0, le=30 * 24)
    folder: File = Field(default=None, validate_default=True)

    @field_validator("folder", mode="before")
    @classmethod
    def _by_default(cls, folder: Any, info: ValidationInfo) -> Any:
        return default_ward_folder(config_file(info)) if folder is None else folder


class HomeAssistantConfig(Table):
    discovery: bool = True
    prefix: Annotated[str, AfterValidator(_topic_prefix)] = "homeassistant"


class BluetoothConfig(Table):
    adapters: list[Annotated[str, Field(pattern=r"^hci[0-9]+$")]] = Field(default_factory=list)
    places: dict[str, Text] = Field(default_factory=dict)
    acquire_notify: bool = False

    @model_validator(mode="after")
    def _places_are_of_named_adapters(self) -> "BluetoothConfig":
        if unknown := sorted(self.places.keys() - set(self.adapters)):
            raise ValueError(f"places names {unknown[0]}; list that in adapters too")
        return self


class ProxyConfig(Table):
    host: Host
    port: int = Field(default=PROXY_PORT, ge=1, le=65535)
    key_file: File | None = None
    key_credential: Credential | None = None
    place: Text | None = None

    @model_validator(mode="after")
    def _has_one_key(self) -> "ProxyConfig":
        if bool(self.key_file) == bool(self.key_credential):
            raise ValueError("give key_file or key_credential, and not both")
        return self


class ModelConfig(Table):
    path: File = ACTIVITY_BUNDLE
    falls: File = FALL_BUNDLE
    backend: Backend = "auto"
    precision: Precision = "fp32"
    cache: File = Field(default_factory=lambda: cache_folder("plans"))


class StorageConfig(Table):
    folder: File = Field(default=None, validate_default=True)
    keep_days: int = Field(default=400, ge=1, le=3660)
    most_megabytes: int = Field(default=1000, ge=1, le=1_000_000)

    @field_validator("folder", mode="before")
    @classmethod
    def _by_default(cls, folder: Any, info: ValidationInfo) -> Any:
        return default_state_folder(config_file(info)) if folder is None else folder


class Config(Table):
    gateway: Name
    place: Text | None = None
    broker: BrokerConfig = Field(default_factory=BrokerConfig)
    bluetooth: BluetoothConfig = Field(default_factory=BluetoothConfig)
    proxies: dict[Name, ProxyConfig] = Field(default_factory=dict, max_length=250)
    model: ModelConfig = Field(default_factory=ModelConfig)
    storage: StorageConfig = Field(default={}, validate_default=True)
    home_assistant: HomeAssistantConfig = Field(default_factory=HomeAssistantConfig)
    notify: dict[Name, StepConfig] = Field(default_factory=dict, max_length=250)
    alarm: AlarmConfig = Field(default_factory=AlarmConfig)
    heartbeat: HeartbeatConfig | None = None
    ward: WardConfig = Field(default={}, validate_default=True)
    care: CareConfig = Field(default_factory=CareConfig)
    wearers: dict[Name, WearerConfig]

    @property
    def has_spares(self) -> bool:
        return len(self.devices) > sum(len(wearer.devices) for wearer in self.wearers.values())

    @property
    def devices(self) -> list[WornDevice]:
        """Every wearer's sensors. A position's spares follow its first."""
        return [
            WornDevice(name, position, device.driver, device.address)
            for name, wearer in self.wearers.items()
            for position, own in wearer.devices_with_spares.items()
            for device in own
        ]

    @property
    def secret_files(self) -> list[Path]:
        """Without those that come as systemd credentials."""
        files = [self.broker.password_file, self.broker.key_file]
        files += [proxy.key_file for proxy in self.proxies.values()]
        files += [table.url_file for table in (*self.notify.values(), self.heartbeat) if table]
        return [*dict.fromkeys(filter(None, files))]

    def with_devices_in_use(self, spares: Mapping[tuple[str, str], int | None]) -> "Config":
        """Each position has one sensor: the spare that is named by wearer and position, if any."""
        wearers = {}
        for name, wearer in self.wearers.items():
            in_use = {}
            for position, own in wearer.devices_with_spares.items():
                number = spares.get((name, position)) or 0
                in_use[position] = PositionConfig(**dict(own[number if number < len(own) else 0]))
            wearers[name] = wearer.model_copy(update=in_use)
        return self.model_copy(update={"wearers": wearers})

    def fall_steps(self, wearer: str) -> dict[str, float]:
        """The keys of the steps and the command that hear of a fall, the soonest first.

        Each has its delay in minutes.
        """
        delays = {
            f"notify.{name}": step.after_minutes
            for name, step in self.notify.items()
            if step.serves(wearer) and "fall" in step.kinds
        }
        if self.alarm.command and "fall" in self.alarm.kinds:
            delays[ALARM] = self.alarm.after_minutes
        return dict(sorted(delays.items(), key=lambda item: item[1]))

    def care_for(self, wearer: str) -> CareConfig:
        """The gateway's limits, except where the wearer has their own."""
        own = self.wearers[wearer].care if wearer in self.wearers else CareConfig()
        return self.care.model_copy(update=own.model_dump(exclude_unset=True))

    @model_validator(mode="after")
    def _each_proxy_once(self) -> "Config":
        """Listed twice, it would be taken from itself."""
        names: dict[tuple[str, int], str] = {}
        for name, proxy in self.proxies.items():
            if (first := names.setdefault((proxy.host.lower(), proxy.port), name)) != name:
                raise ValueError(f"proxies.{first} and proxies.{name} have the same host")
        return self

    @model_validator(mode="after")
    def _each_device_once(self) -> "Config":
        places: dict[str, str] = {}
        for device in self.devices:
            place = f"wearers.{device.wearer}.{device.position}"
            if (first := places.get(device.address)) == place:
                raise ValueError(f"{place} has the address {device.address} twice")
            if first:
                raise ValueError(f"{first} and {place} both have the address {device.address}")
            places[device.address] = place
        return self


def load_config(path: Path) -> Config:
    return load_file(path, Config)


def load_file(path: Path, model: type[T]) -> T:
    try:
        with path.open("rb") as file:
            content = file.read(_LARGEST_FILE_BYTES + 1)
    except FileNotFoundError as error:
        problem = "there is no configuration. Make one with `kinegate setup`, or give --config."
        raise KinegateError(f"{path}: {problem}") from error
    except PermissionError as error:
        problem = "you may not read this. Use sudo, or join its group and log in again."
        raise KinegateError(f"{path}: {problem}") from error
    if len(content) > _LARGEST_FILE_BYTES:
        raise KinegateError(f"{path}: a configuration may be 1 MB at most. Is this the right file?")
    try:
        return model.model_validate(tomli.loads(content.decode("utf-8-sig")), context=path)
    except UnicodeDecodeError as error:
        raise KinegateError(f"{path}: this is not UTF-8 text. Save it as UTF-8.") from error
    except tomli.TOMLDecodeError as error:
        raise KinegateError(f"{path}: not valid TOML: {error}") from error
    except ValidationError as error:
        raise KinegateError(f"{path}: {describe(error)}") from error
