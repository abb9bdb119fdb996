"""Shows the fields of `RunConfig` as the keywords of a Python function, for `help()` and for completion."""

import inspect
from collections.abc import Callable
from typing import Any, TypeVar

from lawsmith.agent.config import Command, iter_options

Function = TypeVar("Function", bound=Callable[..., Any])


def document_options(command: Command) -> Callable[[Function], Function]:
    """Return a decorator that lists the options of `command` in a function's signature and docstring.

    They replace the function's last parameter, which is `**options`.
    """

    def decorator(function: Any) -> Any:
        signature = inspect.signature(function)
        *parameters, _ = signature.parameters.values()
        fields = [field for field in iter_options(command) if field.name not in signature.parameters]
        parameters += [
            inspect.Parameter(field.name, inspect.Parameter.KEYWORD_ONLY, default=field.default) for field in fields
        ]
        function.__signature__ = signature.replace(parameters=parameters)
        lines = [f"    {field.name}: {field.option.help}." for field in fields]
        function.__doc__ = "\n".join([inspect.getdoc(function) or "", "", "Keyword Args:", *lines])
        return function

    return decorator
