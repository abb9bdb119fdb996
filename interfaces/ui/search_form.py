"""The fields of the search form, which come from `RunConfig`, and error messages in the form's own terms."""

import re
from collections.abc import Mapping
from typing import Annotated, Any, Literal, get_args, get_origin

from pydantic import TypeAdapter, ValidationError

from lawsmith.agent.config import Command, OptionField, iter_options
from lawsmith.agent.option_parsing import get_base_type, parse_option_value
from lawsmith.tools.errors import InputError

# Label and example. An option that is not listed gets its name and its metavar.
_CAPTIONS = {
    "equation": ("Or fit your own equation", "a*exp(-b*x) + c"),
    "hints": ("Hint", "x/(K + x)"),
    "group": ("Groups", ""),
    "ode": ("Rates of change over", ""),
    "order": ("Order of the derivatives", "1 or 2"),
    "sigma": ("Standard deviations", ""),
    "units": ("Units", "x=m, v=m/s"),
    "template": ("Template", "a*exp(-b*t) + f(x)"),
    "start": ("Initial values", "a=2, b=0.5"),
    "fixed": ("Fixed constants", "R=8.314"),
    "share": ("Constants that groups share", "top, hill"),
    "quantities": ("Derived quantities", "half_life=log(2)/k"),
    "functions": ("Your own functions", "sat(u, K)=u/(K + u)"),
    "input_sigma": ("Errors in inputs", "x=x_err"),
    "named_laws": ("Try named laws", ""),
    "weights": ("Weights", ""),
    "bounds": ("Bounds", "a=0:, b=0:5"),
    "dimensionless_constants": ("Units must balance", ""),
    "constants": ("Known constants", "g=9.81 m/s^2"),
    "derived": ("Derived inputs", "p=m*v"),
    "operators": ("Allowed functions", "sqrt, exp, log"),
    "max_complexity": ("Maximum complexity", "20"),
    "positive": ("Never negative", ""),
    "increasing": ("Increasing in", ""),
    "decreasing": ("Decreasing in", ""),
    "points": ("Passes through", "x=0, y=0; x=1, y=2"),
    "target": ("Target", ""),
    "inputs": ("Inputs", ""),
    "ignore": ("Inputs", ""),
    "time": ("Time limit", ""),
}
_COLUMN_METAVARS = ("COL", "TIME")
_OPTIONS = {field.name: field for command in get_args(Command) for field in iter_options(command)}
# The page has its own control for each of these, or none.
_OMITTED_OPTIONS = ("target", "inputs", "ignore", "time", "rounds", "seed", "solver", "start_from")
_TYPED_OPTIONS = {
    name: field for name, field in _OPTIONS.items() if field.option.is_tool_argument and name not in _OMITTED_OPTIONS
}


class FieldError(InputError):
    """An error that belongs beside the form's field `field`, or beside its button if that is None."""

    def __init__(self, message: str, field: str | None) -> None:
        super().__init__(message)
        self.field = field


def describe_fields() -> list[dict[str, Any]]:
    """Return what the page needs to build a field for each option."""
    return [
        {
            "name": name,
            "label": get_label(name),
            "example": _CAPTIONS.get(name, ("", field.option.metavar))[1],
            "help": field.option.help,
            "commands": field.option.commands,
            "control": _choose_control(field),
            "choices": _list_choices(field),
        }
        for name, field in _TYPED_OPTIONS.items()
    ]


def get_label(name: str) -> str:
    """Return the label of the form's field for the option `name`."""
    return _CAPTIONS[name][0] if name in _CAPTIONS else name.replace("_", " ").capitalize()


def parse_fields(texts: Mapping[str, str]) -> dict[str, Any]:
    """Return the options that were typed as `texts`, by name. A semicolon separates repeated values."""
    options: dict[str, Any] = {}
    for name, field in _TYPED_OPTIONS.items():
        if not (words := [word.strip() for word in texts.get(name, "").split(";") if word.strip()]):
            continue
        try:
            value = field.option.parse(words) if field.option.parse else parse_option_value(words, field.annotation)
            annotation: Any = Annotated[field.annotation, field.option, *field.constraints]
            options[name] = TypeAdapter(annotation).validate_python(value)
        except ValidationError as error:
            problem = error.errors()[0]
            raise FieldError(f"{problem['msg']}, got {problem['input']!r}.", name) from None
        except InputError as error:
            raise FieldError(str(error), name) from None
    return options


def locate_error(error: InputError, texts: Mapping[str, str]) -> FieldError:
    """Return `error` with labels in place of option names, at the field of `texts` that it most likely concerns."""
    message, mentioned = str(error), []
    for name, field in _OPTIONS.items():
        message, count = re.subn(rf"{field.flag}(?![\w-])|`{name}`", f"\u201c{get_label(name)}\u201d", message)
        mentioned += [name] if count else []
    filled = {name: text for name, text in texts.items() if name in _TYPED_OPTIONS and text.strip()}
    quoted = set(re.findall(r"'([^']+)'", message))
    candidates = [
        *(name for name in mentioned if name in filled),
        *(name for name, text in filled.items() if quoted & {text.strip(), *re.split(r"[\s,;=]+|\W", text)}),
        *(name for name in filled if re.search(rf"\b{name.removesuffix('s')}", message, re.IGNORECASE)),
    ]
    return FieldError(message, next(iter(candidates), None))


def _choose_control(field: OptionField) -> str:
    base_type = get_base_type(field.annotation)
    if field.option.metavar in _COLUMN_METAVARS:
        return "column" if base_type is str else "columns"
    return "choice" if _list_choices(field) else "checkbox" if base_type is bool else "text"


def _list_choices(field: OptionField) -> list[tuple[str, str]]:
    """Return the text and the label of each value of `field`, if it has a few. The default's text is empty."""
    base_type = get_base_type(field.annotation)
    if field.default is True:
        return [("", "yes"), ("false", "no")]
    if get_origin(base_type) is not Literal:
        return []
    default = field.default or get_args(base_type)[0]
    return [("", str(default)), *((str(value), str(value)) for value in get_args(base_type) if value != default)]
