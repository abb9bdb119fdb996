"""The run manifest, `call.json`: the options and the table that resuming needs."""

import ipaddress
import json
import os
from collections.abc import Mapping
from contextlib import suppress
from typing import Any, Self
from urllib.parse import urlsplit

from pydantic import BaseModel, ConfigDict, Field, JsonValue

from lawsmith.agent.config import Command, RunConfig, iter_options

MANIFEST_FORMAT_VERSION = 1


class RunManifest(BaseModel):
    model_config = ConfigDict(populate_by_name=True)

    format: int = MANIFEST_FORMAT_VERSION
    command: Command = "discover"
    table: str | None  # its path; None if it came from memory or standard input
    fingerprint: str | None = None  # None until the table has been read
    # Of the table's file. It detects a change if the run was killed before it had a fingerprint.
    file_signature: str | None = Field(validation_alias="stamp", serialization_alias="stamp")
    arguments: dict[str, JsonValue]  # fields of `RunConfig`
    # Options that were set but are not stored, and so have to be given again.
    redacted_options: list[str] = Field(validation_alias="withheld", serialization_alias="withheld")
    extended: bool = False  # the run had ended, and was given more time or rounds
    ended: bool = False  # other than by an interruption

    @classmethod
    def from_config(cls, config: RunConfig, table_source: object, command: Command = "discover") -> Self:
        """Describe a new run of `command` with the options in `config`, on the table from `table_source`."""
        arguments, object_names = {}, []
        for field in iter_options(command):
            if field.option.storage != "omitted":
                try:
                    arguments[field.name] = _to_json_value(getattr(config, field.name))
                except TypeError:  # an instance, such as a proposer
                    object_names.append(field.name)
        sensitive_names = list_sensitive_options(arguments)
        table_path = get_table_path(table_source)
        return cls(
            command=command,
            table=table_path,
            file_signature=table_path and get_file_signature(table_path),
            arguments={name: value for name, value in arguments.items() if name not in sensitive_names},
            redacted_options=[*object_names, *sensitive_names],
        )

    def to_json(self) -> bytes:
        """Serialise with `json`, since pydantic would write an older manifest's infinite bound as null."""
        return json.dumps(self.model_dump(by_alias=True), indent=2).encode() + b"\n"


def get_table_path(source: object) -> str | None:
    """Return the absolute path of `source` if it is a regular file, which unlike a pipe can be read again."""
    if isinstance(source, str | os.PathLike) and source != "-" and os.path.isfile(source):
        return os.path.abspath(source)
    return None


def get_file_signature(path: str) -> str:
    """Return the size and the modification time of the file at `path`."""
    status = os.stat(path)
    return f"{status.st_size} {status.st_mtime_ns}"


def list_sensitive_options(arguments: Mapping[str, Any]) -> list[str]:
    """List the `arguments` that may hold a key, or by which someone else's run could send the user's key elsewhere."""
    names = [
        field.name
        for field in iter_options("discover")
        if field.option.storage == "withheld" and arguments.get(field.name)
    ]
    if (url := arguments.get("base_url")) and not _is_loopback_url(url):
        names.append("base_url")
    if not all(isinstance(value, int | float) for value in (arguments.get("model_options") or {}).values()):
        names.append("model_options")
    return names


def _is_loopback_url(url: str) -> bool:
    with suppress(ValueError):
        parts = urlsplit(url)
        if "@" not in parts.netloc and not parts.query:
            return parts.hostname == "localhost" or ipaddress.ip_address(parts.hostname or "").is_loopback
    return False


def _to_json_value(value: Any) -> JsonValue:
    if value is None or isinstance(value, bool | int | float | str):
        return value
    if isinstance(value, os.PathLike):
        return str(os.path.abspath(value))
    if isinstance(value, dict):
        return {key: _to_json_value(item) for key, item in value.items()}
    if isinstance(value, list):
        return [_to_json_value(item) for item in value]
    raise TypeError(f"{type(value).__name__} has no JSON form")
