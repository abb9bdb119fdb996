"""Parses an LLM's replies in the formats that the prompts request."""

import json
import re
import textwrap

from pydantic import BaseModel, FiniteFloat, ValidationError

from lawsmith.prompts.number_sources import find_unsourced_numbers

# A structure is quoted in later prompts, so its name and description must stay short.
MAX_NAME_LENGTH = 60
MAX_DESCRIPTION_LENGTH = 300
MAX_EXPLANATION_LENGTH = 1500
DECLINED_NAME = "none"  # the name of a structure that is an artefact

_OPENING_TAGS = ("<think>", "<thinking>")


class ProposedLaw(BaseModel, frozen=True):
    """One entry of the JSON list that the prompts request."""

    template: str
    start: dict[str, FiniteFloat] = {}
    bounds: dict[str, tuple[FiniteFloat | None, FiniteFloat | None]] = {}
    reason: str = ""


def parse_laws_reply(reply: str, is_truncated: bool = False) -> list[ProposedLaw]:
    """Return the laws in the last code block of `reply`: a JSON list, or one bare template.

    If `is_truncated`, only a complete block counts. An entry with invalid details keeps only its template.
    """
    text = parse_template_reply(reply, is_truncated)
    try:
        value = json.loads(text)
    except (ValueError, RecursionError):
        value = None
    if not isinstance(value, list | dict):
        return [ProposedLaw(template=text)] if text else []
    laws = []
    for entry in value if isinstance(value, list) else [value]:
        try:
            laws.append(ProposedLaw.model_validate(entry))
        except ValidationError:
            if isinstance(template := entry.get("template") if isinstance(entry, dict) else entry, str):
                laws.append(ProposedLaw(template=template))
    return laws


def parse_template_reply(reply: str, is_truncated: bool = False) -> str:
    """Return the last code block of `reply`, or else all of it. If `is_truncated`, only a complete block counts."""
    answer = strip_reasoning(reply)
    blocks = re.findall(r"```(?:\w*[ \t]*\r?\n)?(.*?)```", answer, re.DOTALL)
    if not blocks and is_truncated:
        return ""
    return textwrap.dedent(blocks[-1] if blocks else answer).strip().strip("`")


def parse_naming_reply(reply: str) -> tuple[str, str] | None:
    """Return the name and description in `reply`, or None. The name is lower case, so that equal names merge."""
    pattern = r"^[^\w\n]*(Name|Description)[^\w\n]+(\w.*)$"
    fields = dict(re.findall(pattern, strip_reasoning(reply), re.MULTILINE))
    name, description = fields.get("Name", "").strip(" *.").lower(), fields.get("Description", "").strip()
    if not (name == DECLINED_NAME or (name and description)):
        return None
    return name[:MAX_NAME_LENGTH], description[:MAX_DESCRIPTION_LENGTH]


def parse_explanation_reply(reply: str, prompt: str) -> str:
    """Return `reply` as one paragraph, without any sentence that states a number which is not in `prompt`."""
    sentences = re.split(r"(?<=[.!?]) ", format_single_line(strip_reasoning(reply), MAX_EXPLANATION_LENGTH))
    return " ".join(sentence for sentence in sentences if not find_unsourced_numbers(sentence, [prompt]))


def format_single_line(text: str, max_length: int) -> str:
    """Return `text` without line breaks or control characters, shortened to `max_length`."""
    return textwrap.shorten(replace_control_characters(text), max_length, placeholder="...")


def replace_control_characters(text: str) -> str:
    """Return `text` with a space for each unprintable character, so that it holds no terminal escape sequence."""
    return "".join(character if character.isprintable() else " " for character in text)


def strip_reasoning(reply: str) -> str:
    """Remove <think> blocks from `reply`. Either tag may be missing, or only partly streamed."""
    answer = re.split(r"<think(?:ing)?>", re.split(r"</think(?:ing)?>", reply)[-1])[0]
    return "" if any(tag.startswith(answer.strip()) for tag in _OPENING_TAGS) else answer
