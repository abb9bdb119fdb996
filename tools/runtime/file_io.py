"""Atomic writes and format-version checks, which every stored file uses."""

import json
import os
from pathlib import Path
from typing import Any, TypeVar

from pydantic import BaseModel, ValidationError

from lawsmith.tools.errors import InputError

M = TypeVar("M", bound=BaseModel)

PARTIAL_SUFFIX = ".partial"  # of the temporary file that is renamed once it is complete


def write_atomically(path: Path, data: bytes) -> None:
    """Write `data` so that after a crash or an OSError, `path` is unchanged or complete. One writer at a time."""
    partial = path.with_name(path.name + PARTIAL_SUFFIX)
    try:
        partial.unlink(missing_ok=True)
        with partial.open("xb") as file:
            file.write(data)
            file.flush()
            os.fsync(file.fileno())
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)


def read_json(model: type[M], text: bytes, max_format: int, source: object) -> M:
    """Parse `text` as the pydantic `model`. `max_format` and `source` are as in `check_format`."""
    return validate_fields(model, parse_json(text, source), max_format, source)


def parse_json(text: bytes, source: object) -> Any:
    """Parse `text`, or raise an InputError that names `source`."""
    try:
        return json.loads(text)
    except (json.JSONDecodeError, UnicodeDecodeError, RecursionError):
        raise InputError(f"{source} is damaged: it is not JSON.") from None


def validate_fields(model: type[M], fields: Any, max_format: int, source: object) -> M:
    """Validate the parsed `fields` as the pydantic `model`. `max_format` and `source` are as in `check_format`."""
    check_format(fields.get("format") if isinstance(fields, dict) else None, max_format, source)
    try:
        return model.model_validate(fields)
    except ValidationError as error:
        first_error = error.errors()[0]
        raise InputError(
            f"{source} is damaged at {'.'.join(map(str, first_error['loc']))}: {first_error['msg']}."
        ) from None


def check_format(version: object, max_format: int, source: object) -> None:
    """Raise an InputError that names `source`, unless `version` is an integer from 1 to `max_format`."""
    if not isinstance(version, int) or version < 1:
        raise InputError(f"{source} is damaged, or is not lawsmith's: it has no format number.")
    if version > max_format:
        raise InputError(
            f"{source} has format {version}, and this version of lawsmith reads format {max_format}. Upgrade."
        )
