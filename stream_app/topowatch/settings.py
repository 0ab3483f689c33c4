"""Settings come from options, then TOPOWATCH_* variables, then a TOML file, then the defaults."""

import tomllib
from collections.abc import Sequence
from importlib import import_module
from pathlib import Path
from typing import Any, TypeVar

from pydantic import Field, ValidationError
from pydantic_settings import (
    BaseSettings,
    CliSettingsSource,
    EnvSettingsSource,
    SettingsConfigDict,
    SettingsError,
)

from topowatch.cli import COMMANDS
from topowatch.errors import BadInput


class CommandSettings(BaseSettings):
    """Every command's `Settings` derives from this. A field's description is its help text."""

    model_config = SettingsConfigDict(
        env_prefix="TOPOWATCH_",
        cli_kebab_case=True,
        cli_implicit_flags=True,
        cli_hide_none_type=True,
        cli_avoid_json=True,
        hide_input_in_errors=True,
        defer_build=True,
    )

    config: Path | None = Field(None, description="TOML file with any of these settings as keys")


SettingsT = TypeVar("SettingsT", bound=CommandSettings)


def load_settings(model: type[SettingsT], command: str, options: Sequence[str]) -> SettingsT:
    try:
        given = (
            EnvSettingsSource(model)()
            | CliSettingsSource(model, cli_prog_name=f"topowatch {command}", cli_parse_args=list(options))()
        )
        from_file = _read_config(Path(given["config"]), model) if given.get("config") else {}
        return model(**(from_file | given))
    except SettingsError as error:
        raise BadInput(str(error)) from None
    except ValidationError as error:
        raise BadInput(*map(_describe, error.errors())) from None


def _read_config(path: Path, model: type[CommandSettings]) -> dict[str, Any]:
    try:
        table = tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except (OSError, ValueError) as error:
        raise BadInput(f"{path}: cannot be read as TOML ({error}); check --config") from None
    values = {key.replace("-", "_"): value for key, value in table.items()}
    # One file serves every command, so only a key that none of them knows is a mistake.
    unknown = values.keys() - model.model_fields.keys()
    for command in COMMANDS:
        if unknown:
            unknown -= import_module(f"topowatch.commands.{command}").Settings.model_fields.keys()
    if unknown:
        raise BadInput(*(f"{path}: {key} is not a setting; correct or remove it" for key in sorted(unknown)))
    return {key: value for key, value in values.items() if key in model.model_fields}


def _describe(error: Any) -> str:
    message = error["msg"].removeprefix("Value error, ")
    if not error["loc"]:
        return message
    option = "--" + str(error["loc"][0]).replace("_", "-")
    return f"{option} is missing; give it" if error["type"] == "missing" else f"{option}: {message}"
