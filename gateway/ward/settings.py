"""The parts of a configuration file that the ward page reads. It needs no gateway and no wearer."""

import ssl
from pathlib import Path
from typing import Any

from pydantic import BaseModel, ConfigDict, Field, model_validator

from engines.errors import KinegateError
from gateway.config.schema import (
    BrokerConfig,
    CareConfig,
    Config,
    StorageConfig,
    WardConfig,
    load_file,
)
from gateway.config.secrets import load_certificate
from gateway.config.table import is_loopback, require_known_keys


class Settings(BaseModel):
    model_config = ConfigDict(frozen=True)

    broker: BrokerConfig = Field(default_factory=BrokerConfig)
    ward: WardConfig = Field(default={}, validate_default=True)
    care: CareConfig = Field(default_factory=CareConfig)
    storage: StorageConfig = Field(default={}, validate_default=True)
    wearers: dict[str, Any] = Field(default_factory=dict)

    @model_validator(mode="before")
    @classmethod
    def _only_known_keys(cls, table: dict[str, Any]) -> dict[str, Any]:
        require_known_keys(table, Config.model_fields)
        return table


def load_settings(path: Path) -> Settings:
    return load_file(path, Settings)


def tls_context(ward: WardConfig) -> ssl.SSLContext | None:
    """Raises KinegateError if health data and passwords would cross a network in plain text."""
    if not ward.cert_file:
        if ward.key_file:
            raise KinegateError("ward.key_file needs a ward.cert_file.")
        if not (ward.proxy or is_loopback(ward.host)):
            raise KinegateError(
                f"ward.host: {ward.host} can be reached from other machines. Give ward.cert_file "
                "and ward.key_file, or declare the proxy that holds the certificate as ward.proxy."
            )
        return None
    context = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    load_certificate(context, ward.cert_file, ward.key_file, "ward.cert_file")
    return context
