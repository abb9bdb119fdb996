"""The stored record of one request to an LLM: the prompt, any tool calls, the reply and the cost."""

from typing import Literal

from pydantic import BaseModel

from lawsmith.prompts.parse_reply import parse_template_reply
from lawsmith.tools.data.problem import Problem
from lawsmith.tools.equation import Equation, EquationError, parse

RequestPurpose = Literal["initial", "hypothesis", "name", "explanation", "greeting", "subproblem"]
PROPOSAL_PURPOSES: tuple[RequestPurpose, ...] = ("initial", "hypothesis")  # an initial request shows no fit


class TranscriptMessage(BaseModel):
    """A message without its metadata, which may hold HTTP headers and therefore keys."""

    role: str
    text: str
    tool_calls: list[str] = []


class LlmTranscript(BaseModel):
    """Updated while the request runs, so that an unfinished one still has its cost. Field names are stored keys."""

    purpose: RequestPurpose
    messages: list[TranscriptMessage] = []
    end: Literal["answered", "cut off", "declined", "too many tool calls", "failed", "unfinished"] = "unfinished"
    tools: bool = False  # whether tools were offered
    calls: int = 0
    input_tokens: int = 0
    output_tokens: int = 0
    errors: list[str] = []  # one for each call that returned no reply
    round: int = 0  # in which the request ended

    @property
    def has_reply(self) -> bool:
        return self.end not in ("failed", "unfinished")

    @property
    def empty_answer_cause(self) -> str:
        """Why a reply holds no template."""
        return "empty" if self.end == "answered" else self.end

    @property
    def answer(self) -> str:
        """The text of the final reply, or "" if there is none."""
        return self.messages[-1].text if self.end in ("answered", "cut off") else ""


def extract_template(transcript: LlmTranscript, problem: Problem) -> Equation | str:
    """Return the template in `transcript`'s answer over `problem`'s variables, or the reason for rejecting it."""
    text = parse_template_reply(transcript.answer, is_truncated=transcript.end == "cut off")
    return parse_template(text, problem) if text else transcript.empty_answer_cause


def parse_template(text: str, problem: Problem) -> Equation | str:
    """Return `text` as a template over `problem`'s variables, or the reason for rejecting it."""
    try:
        template = parse(text, problem.variables)
    except EquationError as error:
        return error.cause
    return template if template.used_variables else "no input"
