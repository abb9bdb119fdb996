"""The syntax of option values that are typed as text: on the command line, in a slash command or on the page."""

import json
import re
from collections.abc import Iterable, Sequence
from types import NoneType, UnionType
from typing import Any, Union, get_args, get_origin

from lawsmith.tools.errors import InputError


def parse_option_value(words: Sequence[str], annotation: Any) -> Any:
    """Parse `words` as a value of the type `annotation`: a list is `a,b`, a mapping `a=1,b=2` and a range `0:5`.

    Numbers stay text, for pydantic to convert.
    """
    annotation = get_base_type(annotation)
    container, element_types = get_origin(annotation), get_args(annotation)
    if container is list and get_origin(element_types[0]) is dict:
        return [parse_option_value([word], element_types[0]) for word in words]
    if container not in (list, dict):
        return " ".join(words)
    items = [item for word in words for item in split_at_commas(word)]
    if container is list:
        return items
    values = dict(_split_assignment(item, "NAME=VALUE") for item in items)
    if get_origin(element_types[1]) is list:
        return {name: [bound.strip() or None for bound in value.split(":")] for name, value in values.items()}
    return values


def get_base_type(annotation: Any) -> Any:
    """Return the first member of a union that is not None, or `annotation` itself if it is not a union."""
    if get_origin(annotation) in (Union, UnionType):
        return next(member for member in get_args(annotation) if member is not NoneType)
    return annotation


def split_at_commas(text: str) -> list[str]:
    """Split `text` at the commas that are outside brackets."""
    items, depth = [""], 0
    for token in re.split(r"([][(),])", text):
        depth += (token in ("(", "[")) - (token in (")", "]"))
        if token == "," and not depth:
            items.append("")
        else:
            items[-1] += token
    return [item.strip() for item in items if item.strip()]


def parse_targets(words: Sequence[str]) -> str | list[str]:
    """Return `words`, or the only one as a string, since a list of targets selects the multi-target workflow."""
    return words[0] if len(words) == 1 else list(words)


def parse_descriptions(words: Sequence[str]) -> dict[str, str]:
    """Parse each of `words` as one COL=TEXT, whose text may hold commas."""
    return dict(_split_assignment(word, "COL=TEXT, as in 'S=substrate, in mmol/L'") for word in words)


def parse_model_options(words: Iterable[str]) -> dict[str, Any]:
    """Parse each of `words` as one NAME=VALUE. A value is JSON where it can be, and otherwise text."""
    options = {}
    for name, separator, value in (word.partition("=") for word in words):
        if not name.strip() or not separator:  # the word is not quoted, since it may be a key
            raise InputError("Give each model option as NAME=VALUE, such as temperature=0.7.")
        try:
            options[name.strip()] = json.loads(value)
        except ValueError:
            options[name.strip()] = value
    return options


def _split_assignment(text: str, expected_syntax: str) -> tuple[str, str]:
    name, separator, value = map(str.strip, text.partition("="))
    if not (name and separator):
        raise InputError(f"{text!r} is not {expected_syntax}.")
    return name, value
