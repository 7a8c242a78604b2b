"""`kinegate ward`: the carers' page, its logins and its record."""

import sys
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Context, Option, Typer, confirm, prompt

from engines.errors import KinegateError
from gateway.cli.options import ConfigFile
from gateway.config.paths import SYSTEM_CONFIG
from gateway.storage.ward.logins import Role

if TYPE_CHECKING:
    from gateway.ward.settings import Settings

app = Typer(rich_markup_mode=None)


LoginName = Annotated[str, Argument(metavar="LOGIN", help="What they type to log in.")]
OwnConfig = Annotated[Path | None, Option(metavar="FILE", help="The configuration.")]


@app.callback(invoke_without_command=True)
def ward(context: Context, config: ConfigFile = SYSTEM_CONFIG) -> None:
    """Serve the carers' page until stopped, or manage its logins."""
    if not all(map(find_spec, ("aiohttp", "argon2"))):
        raise KinegateError("the ward page is not installed. Install kinegate's `ward` extra.")
    context.obj = config
    if not context.invoked_subcommand:
        settings = _settings(context, config)
        import uvloop

        from gateway.daemon.systemd import log_to_journal
        from gateway.ward.server import serve

        log_to_journal()
        uvloop.run(serve(settings))


@app.command()
def add_login(
    context: Context,
    login: LoginName,
    role: Annotated[Role, Option(help="What they may see and do.")] = "carer",
    name: Annotated[
        str | None, Option(help="As the record names them. Default: the login.")
    ] = None,
    wearer: Annotated[str | None, Option(help="The one resident whom a relative sees.")] = None,
    config: OwnConfig = None,
) -> None:
    """Make a personal login. The password is asked for, or read from a pipe."""
    from gateway.ward import logins

    settings = _settings(context, config)
    made = logins.add_login(settings, login, name, role, wearer, _ask_password)
    print(f"{made.name} can log in as {made.login}, a {made.role}.")


@app.command()
def set_password(context: Context, login: LoginName, config: OwnConfig = None) -> None:
    """Give a login a new password, and log it out everywhere."""
    from gateway.ward import logins

    logins.set_password(_settings(context, config).ward.folder, login, _ask_password)
    print(f"{login} has a new password, and is logged out everywhere.")


@app.command()
def remove_login(context: Context, login: LoginName, config: OwnConfig = None) -> None:
    """Remove a login, and log it out everywhere. The record keeps its name."""
    from gateway.ward import logins

    logins.remove_login(_settings(context, config).ward.folder, login)
    print(f"{login} is removed, and logged out everywhere.")


@app.command("logins")
def list_logins(context: Context, config: OwnConfig = None) -> None:
    """List the logins."""
    from gateway.ward import logins

    found = logins.list_logins(_settings(context, config).ward.folder)
    width = max((len(each.login) for each in found), default=0)
    for each in found:
        sees = f", sees {each.wearer}" if each.wearer else ""
        print(f"{each.login:{width}}  {each.role:10}  {each.name}{sees}")
    if not found:
        print("There is no login yet. Make one with: kinegate ward add-login")


@app.command()
def backup(context: Context, file: Path, config: OwnConfig = None) -> None:
    """Save the page's record and logins, on a machine that has no gateway."""
    from gateway.storage.ward.upkeep import back_up_store

    back_up_store(_settings(context, config).ward.folder, file)
    print(f"Saved {file}.")


@app.command()
def restore(context: Context, file: Path, config: OwnConfig = None) -> None:
    """Add what `kinegate ward backup` saved. Nothing that is here is lost."""
    from gateway.storage.ward.upkeep import restore_backup

    print(*restore_backup(file, _settings(context, config).ward.folder))


@app.command()
def erase(
    context: Context,
    wearer: Annotated[str, Argument(help="Whose.")],
    yes: Annotated[bool, Option("--yes", help="Do not ask.")] = False,
    config: OwnConfig = None,
) -> None:
    """Erase a resident and their relatives' logins, on a machine that has no gateway."""
    from gateway.storage.ward.upkeep import erase_resident

    folder = _settings(context, config).ward.folder
    if not yes:
        confirm(f"Erase all that the ward page has of {wearer!r}?", abort=True, err=True)
    print("\n".join(erase_resident(folder, wearer)) or "The ward page has no record here.")


def _settings(context: Context, config: Path | None) -> "Settings":
    """`--config` may stand before or after the subcommand."""
    from gateway.ward.settings import load_settings

    return load_settings(config or context.obj)


def _ask_password() -> str:
    if sys.stdin.isatty():
        return str(prompt("Password", hide_input=True, confirmation_prompt=True, err=True))
    try:
        return sys.stdin.buffer.readline(2000).decode("utf-8-sig").rstrip("\r\n")
    except UnicodeDecodeError as error:
        raise KinegateError("the password is not UTF-8 text.") from error
