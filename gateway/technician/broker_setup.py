"""Asks for the broker's settings in `kinegate setup`, and tests them."""

import tempfile
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

from pydantic import ValidationError

from engines.errors import KinegateError
from gateway.config.schema import BrokerConfig
from gateway.core.validation import describe
from gateway.technician.config_editor import ConfigEditor
from gateway.technician.context import CommandContext


@dataclass
class BrokerChoice:
    # The keys of the [broker] table to change. None removes one.
    keys: dict[str, Any] = field(default_factory=dict)
    # If one was typed. It is saved in its own file, together with the configuration.
    password: str | None = field(default=None, repr=False)
    # None if the broker was not tested.
    works: bool | None = None
    # The gateways that the test found running.
    gateways: set[str] = field(default_factory=set)

    @staticmethod
    def password_file(file: ConfigEditor) -> Path:
        return file.path.with_suffix(".password")


def parse_broker_address(address: str) -> dict[str, Any]:
    try:
        parts = urlsplit(f"//{address}")
        if parts.netloc != address or "@" in address or not parts.hostname:
            raise ValueError(address)
        return {"host": parts.hostname, "port": parts.port}
    except ValueError as error:
        problem = "write the broker as HOST or HOST:PORT, such as localhost:1883."
        raise KinegateError(problem) from error


def choose_broker(
    context: CommandContext, file: ConfigEditor, given: dict[str, Any], *, asks: bool, tests: bool
) -> BrokerChoice:
    screen, choice = context.screen, BrokerChoice(given)
    asks, retrying = asks and not given and screen.interactive, False
    while True:
        try:
            if asks or retrying:
                choice = _ask(context, file, choice, with_tls=retrying)
            _validate_and_test(context, file, choice, tests=tests)
            return choice
        except KinegateError as error:
            if not screen.interactive and choice.works is None:
                raise
            # A broker that is down just now must not hold up the swap of a sensor.
            if choice.works is False and not choice.keys and file.table().get("wearers"):
                screen.say(f"The broker fails, so alerts reach nobody: {error}", "bold yellow")
                return choice
            if not screen.interactive:
                raise KinegateError(f"{error} To save anyway, add --no-broker-test.") from error
            screen.say(str(error), "bold yellow")
            if choice.works is False and screen.confirm("Keep this broker although it fails?"):
                return choice
            choice.works, retrying = None, True


def _ask(
    context: CommandContext, file: ConfigEditor, last: BrokerChoice, *, with_tls: bool
) -> BrokerChoice:
    ask, known = context.screen.ask, file.table().get("broker", {}) | last.keys
    host, port = known.get("host", "localhost"), known.get("port")
    address = (f"[{host}]" if ":" in host else host) + (f":{port}" if port else "")
    choice = BrokerChoice(
        parse_broker_address(ask("MQTT broker, as HOST or HOST:PORT", "", address))
    )
    if username := ask("Its user name, or Enter for none", "", ""):
        choice.password = context.screen.ask_secret("Its password") or None
    secret = choice.password and choice.password_file(file).name
    choice.keys |= {"username": username or None, "password_file": secret}
    choice.keys["password_credential"] = None
    if with_tls:
        answer = ask(
            "Encrypt with TLS? (y, n, or the path of a CA file)", "", _default_tls_answer(choice)
        )
        is_path = answer.lower() not in ("y", "yes", "n", "no")
        choice.keys["tls"] = answer.lower() not in ("n", "no")
        choice.keys["ca_file"] = str(Path(answer).expanduser().absolute()) if is_path else None
    return choice


def _default_tls_answer(choice: BrokerChoice) -> str:
    return "y" if BrokerConfig.model_construct(host=choice.keys["host"]).uses_tls else "n"


def _validate_and_test(
    context: CommandContext, file: ConfigEditor, choice: BrokerChoice, *, tests: bool
) -> None:
    merged = file.table().get("broker", {}) | choice.keys
    keys = {key: value for key, value in merged.items() if value is not None}
    with tempfile.NamedTemporaryFile() as secret:
        if choice.password is not None:
            secret.write(choice.password.encode())
            secret.flush()
            keys["password_file"] = secret.name
        try:
            broker = BrokerConfig.model_validate(keys, context=file.path)
        except ValidationError as error:
            raise KinegateError(f"broker: {describe(error)}") from error
        if tests and broker.password_credential:
            context.screen.say("Only the service has the broker's password: see `kinegate doctor`.")
        elif tests:
            choice.works = False
            choice.gateways, choice.works = context.probe_broker(broker), True
            how = "is taken to work, as this is practice" if context.simulated else "works"
            context.screen.say("The broker at {}:{} {}.".format(*broker.endpoint, how), "green")
