"""Derives a tool's argument schema from its function's signature and from `RunConfig`."""

import inspect
import json
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from functools import cache
from typing import Annotated, Any, get_args, get_origin

from pydantic import BaseModel, ConfigDict, Field, GetJsonSchemaHandler, ValidationError, create_model, model_validator

from lawsmith.agent.config import Command, iter_options
from lawsmith.agent.option_parsing import get_base_type, parse_option_value
from lawsmith.toolkit.tool_call import Function
from lawsmith.tools.errors import InputError


@dataclass(frozen=True)
class ConfigArguments:
    """Annotates `**options`: the tool also takes each option of `command` that is declared as a tool argument."""

    command: Command


class ToolArguments(BaseModel):
    """The base of every schema. It accepts what small models send in place of a list, a mapping or an omitted value."""

    model_config = ConfigDict(extra="forbid", allow_inf_nan=False)

    @model_validator(mode="before")
    @classmethod
    def _coerce_arguments(cls, arguments: Any) -> Any:
        if not isinstance(arguments, Mapping):
            return arguments
        coerced = dict(arguments)
        for name, field in cls.model_fields.items():
            value = coerced.get(name)
            if value is None and field.default is not None and not field.is_required():
                coerced.pop(name, None)
            elif isinstance(value, str) and get_origin(get_base_type(field.annotation)) in (list, dict):
                coerced[name] = _parse_collection(value, field.annotation)
        return coerced


class _PlainJsonType:
    """Publishes a union as its first member, because Ollama's client drops `anyOf` and leaves no type at all."""

    def __get_pydantic_json_schema__(self, core_schema: Any, handler: GetJsonSchemaHandler) -> dict[str, Any]:
        schema = dict(handler(core_schema))
        members = [member for member in schema.pop("anyOf", [{}]) if member != {"type": "null"}]
        return dict(members[0]) | schema


@cache
def build_argument_schema(function: Function) -> type[BaseModel]:
    """Return a pydantic model of the arguments that an LLM may pass to `function`."""
    _, *parameters = inspect.signature(function).parameters.values()
    fields: dict[str, Any] = {}
    for parameter in parameters:
        if parameter.kind is parameter.VAR_KEYWORD:
            derived = _derive_config_fields(get_args(parameter.annotation)[1].command)
            fields |= {name: field for name, field in derived.items() if name not in fields}
        else:
            default = ... if parameter.default is parameter.empty else parameter.default
            fields[parameter.name] = (parameter.annotation, default)
    fields = {
        name: (Annotated[annotation, _PlainJsonType()], default) for name, (annotation, default) in fields.items()
    }
    return create_model(function.__name__, __base__=ToolArguments, __doc__=inspect.getdoc(function), **fields)


def validate_arguments(function: Function, arguments: Mapping[str, Any]) -> dict[str, Any]:
    """Return `arguments` as keyword arguments for `function`, or raise InputError."""
    try:
        return dict(build_argument_schema(function).model_validate(arguments))
    except ValidationError as error:
        raise InputError(format_validation_error(error)) from None


def format_validation_error(error: ValidationError) -> str:
    """Return one sentence for each invalid field of `error`."""
    return " ".join(f"{'.'.join(map(str, detail['loc']))}: {detail['msg']}." for detail in error.errors())


def _derive_config_fields(command: Command) -> dict[str, Any]:
    fields = {}
    for field in iter_options(command):
        # Each tool declares the target and the equation itself, because they are required.
        if field.option.is_tool_argument and field.option.section != "problem":
            description = Field(description=f"{field.option.help[0].upper()}{field.option.help[1:]}.")
            fields[field.name] = (Annotated[field.annotation, *field.constraints, description], field.default)
    return fields


def _parse_collection(text: str, annotation: Any) -> Any:
    with suppress(ValueError, RecursionError):
        if isinstance(value := json.loads(text), list | dict):
            return value
    return parse_option_value([text], annotation)
