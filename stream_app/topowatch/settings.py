"""Settings come from options, then TOPOWATCH_* variables, then a TOML file, then the defaults."""

import json
import re
import tomllib
from argparse import HelpFormatter
from collections.abc import Callable, Sequence
from pathlib import Path
from types import UnionType
from typing import Any, TypeVar, Union, get_args, get_origin

from pydantic import Field, ValidationError, ValidationInfo, field_validator
from pydantic_settings import (
    BaseSettings,
    CliSettingsSource,
    EnvSettingsSource,
    PydanticBaseSettingsSource,
    SettingsConfigDict,
    SettingsError,
)

from topowatch.errors import BadInput


class CommandSettings(BaseSettings):
    """Every command's `Settings` derives from this. A field's description is its help text."""

    model_config = SettingsConfigDict(
        env_prefix="TOPOWATCH_",
        env_ignore_empty=True,
        enable_decoding=False,
        cli_kebab_case=True,
        cli_implicit_flags=True,
        cli_hide_none_type=True,
        cli_avoid_json=True,
        coerce_numbers_to_str=True,
        hide_input_in_errors=True,
        defer_build=True,
    )

    config: Path | None = Field(None, description="TOML file with any of these settings as keys")

    @classmethod
    def settings_customise_sources(
        cls,
        settings_cls: type[BaseSettings],
        init_settings: PydanticBaseSettingsSource,
        *others: PydanticBaseSettingsSource,
        **named: PydanticBaseSettingsSource,
    ) -> tuple[PydanticBaseSettingsSource, ...]:
        return (init_settings,)  # load_settings has merged the sources already

    @field_validator("*", mode="before")
    @classmethod
    def _split_text(cls, value: Any, info: ValidationInfo) -> Any:
        """A list or a map may be given as JSON, or as on the command line. A path stays whole."""
        annotation = cls.model_fields[info.field_name or ""].annotation
        kind = get_args(annotation)[0] if get_origin(annotation) in (Union, UnionType) else annotation
        if not isinstance(value, str) or get_origin(kind) not in (list, tuple, dict):
            return value
        if value.startswith(("[", "{")) and value.endswith(("]", "}")):
            return json.loads(value)
        items = [value] if Path in get_args(kind) else [item.strip() for item in value.split(",")]
        return dict(item.rpartition("=")[::2] for item in items) if get_origin(kind) is dict else items


SettingsT = TypeVar("SettingsT", bound=CommandSettings)


def load_settings(
    model: type[SettingsT],
    command: str,
    options: Sequence[str],
    summary: str = "",
    all_names: Callable[[], set[str]] = set,
) -> SettingsT:
    """`all_names` gives the settings of every command, any of which may stand in the file."""
    try:
        given = EnvSettingsSource(model)() | _read_options(model, command, options, summary)
        from_file = _read_config(Path(given["config"]), model, all_names) if given.get("config") else {}
        return model(**(from_file | given))
    except SettingsError as error:
        raise BadInput(str(error)) from None
    except ValidationError as error:
        raise BadInput(*map(_describe, error.errors())) from None


def _read_options(
    model: type[CommandSettings], command: str, options: Sequence[str], summary: str
) -> dict[str, Any]:
    source: CliSettingsSource = CliSettingsSource(
        model, cli_prog_name=f"topowatch {command}", formatter_class=_Formatter
    )
    parser = source.root_parser
    parser.description = summary
    parser.epilog = "Each setting is also a key in the --config file and a TOPOWATCH_* variable."
    parsed = vars(parser.parse_intermixed_args(options))
    # The library would split a positional path at its commas, so those go round it.
    defaults = {action.dest: action.default for action in parser._get_positional_actions()}
    positional = {
        name: value for name in defaults if (value := parsed.pop(name, [])) not in ([], defaults[name])
    }
    return source(parsed_args=parsed)() | positional


class _Formatter(HelpFormatter):
    """Leaves out the list of every option that would open the help and each error."""

    def add_usage(self, usage: Any, actions: Any, groups: Any, prefix: str | None = None) -> None:
        names = "".join(f" {action.dest.upper()}" for action in actions if not action.option_strings)
        super().add_usage(f"%(prog)s{names} [options]", actions, groups, prefix)

    def _get_help_string(self, action: Any) -> str:
        return re.sub(r" \(default(?:: None|: \[\]| factory: \w+)\)$", "", action.help)


def _read_config(
    path: Path, model: type[CommandSettings], all_names: Callable[[], set[str]]
) -> dict[str, Any]:
    try:
        table = tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except (OSError, ValueError) as error:
        raise BadInput(f"{path}: cannot be read as TOML ({error}); check --config") from None
    values = {key.replace("-", "_"): value for key, value in table.items()}
    # One file serves every command, so only a key that none of them knows is a mistake.
    unknown = values.keys() - model.model_fields.keys()
    if unknown and (unknown := unknown - all_names()):
        raise BadInput(*(f"{path}: {key} is not a setting; correct or remove it" for key in sorted(unknown)))
    return {key: value for key, value in values.items() if key in model.model_fields}


def _describe(error: Any) -> str:
    message = error["msg"].removeprefix("Value error, ")
    if not error["loc"]:
        return message
    option = "--" + str(error["loc"][0]).replace("_", "-")
    return f"{option} is missing; give it" if error["type"] == "missing" else f"{option}: {message}"
