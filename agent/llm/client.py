"""A search's handle on its LLM: it starts requests in the background, and collects them when they end."""

import time
from collections import deque
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from typing import Literal

from langchain_core.language_models import BaseChatModel
from langchain_core.tools import BaseTool

from lawsmith.agent.clock import Clock
from lawsmith.agent.llm.budget import TokenBudget
from lawsmith.agent.llm.connection import LlmConnection
from lawsmith.agent.llm.provider_errors import ProviderErrorKind
from lawsmith.agent.llm.request import LlmRequest, Prompt, RequestResources
from lawsmith.agent.llm.transcript import PROPOSAL_PURPOSES, LlmTranscript, RequestPurpose
from lawsmith.prompts.render import GREETING
from lawsmith.tools.errors import InputError

MAX_CONSECUTIVE_FAILURES = 4  # of requests, after which the provider is considered down
CONFIGURATION_CHECK_SECONDS = 2.0  # a server rejects a wrong key or model name within this time
MAX_EXPLANATION_SECONDS = 30.0
EXPLANATION_DURATION_FACTOR = 3.0  # past the time limit, the explanation may take this many times the last call
POLL_INTERVAL_SECONDS = 0.02  # the latency with which a wait notices Ctrl-C or the time limit

UNUSED_REPLY_ERROR = "the run ended before the reply could be used; allow longer with --time"


class LlmClient:
    """Holds only resources: the connection and the requests in flight. What the proposer learns is graph state.

    Args:
        llm: the chat model.
        budget: the limits on calls and tokens.
        clock: the search's clock, which ends every wait.
        task_prompt: the description of the problem that precedes each prompt.
        final_call_count: calls beyond `budget` that only the explanation may use.
    """

    def __init__(
        self, llm: BaseChatModel, budget: TokenBudget, clock: Clock, task_prompt: str = "", final_call_count: int = 0
    ) -> None:
        self._final_call_count = final_call_count
        self._budget = budget
        self._clock = clock
        self._connection = LlmConnection(budget)
        self._resources = RequestResources(llm, self._connection, clock, task_prompt)
        self._pending: list[LlmRequest] = []
        self._finished: deque[LlmTranscript] = deque()  # appended to by any thread
        self._consecutive_failures = 0
        self._has_submitted = False

    @property
    def stop_reason(self) -> Literal["calls", "tokens", "failures"] | None:
        """Why no further request is made, or None."""
        return "failures" if self._consecutive_failures >= MAX_CONSECUTIVE_FAILURES else self._budget.exhausted_limit

    @property
    def has_capacity(self) -> bool:
        """Whether the budget allows another request, after the calls that pending ones may need for their answers."""
        committed_calls = sum(request.max_remaining_calls for request in self._pending)
        return not self.stop_reason and self._budget.remaining_calls > committed_calls

    def set_tools(self, tools: Iterable[BaseTool]) -> None:
        """Offer `tools` in every later request for a hypothesis."""
        self._resources.tools = {tool.name: tool for tool in tools}

    def charge_transcripts(self, transcripts: Sequence[LlmTranscript]) -> None:
        """Deduct from the budget the cost of `transcripts`, which precede a resumed run."""
        token_count = sum(transcript.input_tokens + transcript.output_tokens for transcript in transcripts)
        self._budget.charge_usage(sum(transcript.calls for transcript in transcripts), token_count)
        self._has_submitted = bool(transcripts)

    def submit_request(self, purpose: RequestPurpose, prompt: Prompt, subject: object = None) -> None:
        """Start a request with `prompt` in the background. `collect_requests(purpose)` returns it with `subject`."""
        self._has_submitted = True
        self._pending.append(LlmRequest(self._resources, purpose, prompt, subject))

    def list_pending_requests(self, *purposes: RequestPurpose) -> list[LlmRequest]:
        """Return the submitted requests for `purposes` that have not been collected."""
        return [request for request in self._pending if request.transcript.purpose in purposes]

    def collect_requests(self, *purposes: RequestPurpose) -> list[LlmRequest]:
        """Remove and return the submitted requests for `purposes` that have ended."""
        self._check_configuration()
        ended = [request for request in self.list_pending_requests(*purposes) if request.is_done]
        for request in ended:
            self._pending.remove(request)
            self._record_request(request)
        return ended

    def wait_for_requests(self) -> bool:
        """Block until every submitted request has ended, or the clock has. Return True if time remains."""
        self._wait_until(lambda: all(request.is_done for request in self._pending))
        return not self._clock.get_stop_reason()

    def request_replies(self, purpose: RequestPurpose, prompt: str, count: int = 1) -> list[LlmTranscript]:
        """Send `prompt` for `purpose` `count` times concurrently, and block for the transcripts. Thread-safe."""
        requests = [LlmRequest(self._resources, purpose, prompt) for _ in range(count)]
        self._wait_until(lambda: all(request.is_done for request in requests))
        return list(map(self._record_request, requests))

    def drain_transcripts(self, round_number: int) -> list[LlmTranscript]:
        """Return the transcripts that have ended since the last call, labelled with `round_number`."""
        transcripts = [self._finished.popleft() for _ in range(len(self._finished))]
        return [transcript.model_copy(update={"round": round_number}, deep=True) for transcript in transcripts]

    def copy_undrained_transcripts(self) -> list[LlmTranscript]:
        """Return the transcripts that are not in the graph state yet, so that a checkpoint includes their cost."""
        transcripts = [*self._finished.copy(), *(request.transcript for request in self._pending)]
        return [transcript.model_copy(deep=True) for transcript in transcripts]

    def finish_requests(self, round_number: int, explanation_prompt: str | None = None) -> list[LlmTranscript]:
        """Close the client, and return all remaining transcripts.

        Args:
            round_number: the label of the transcripts.
            explanation_prompt: sent last, unless the run was interrupted or the LLM has answered no earlier request.

        Raises:
            InputError: for a wrong key or model name, even if the search ended before it needed the LLM.
        """
        is_unused = not (self._connection.has_replied or self._has_submitted or self._clock.get_stop_reason())
        if is_unused and explanation_prompt is None:
            self.submit_request("greeting", GREETING)
        deadline = min((request.start_time + CONFIGURATION_CHECK_SECONDS for request in self._pending), default=0.0)
        with self._clock.pause():
            self._wait_until(lambda: time.monotonic() > deadline or any(request.is_done for request in self._pending))
            self.close()
            is_responsive = self._connection.has_replied and self.stop_reason != "failures"
            if explanation_prompt and (is_unused or is_responsive) and not self._is_interrupted():
                self._wait_for_explanation(explanation_prompt)
        for request in self._pending:
            transcript = request.transcript.model_copy(deep=True)
            is_missing = transcript.purpose == "explanation" and not transcript.has_reply
            if (is_missing or transcript.purpose in PROPOSAL_PURPOSES) and transcript.calls > len(transcript.errors):
                transcript.errors.append(UNUSED_REPLY_ERROR)
            self._finished.append(transcript)
        return self.drain_transcripts(round_number)

    def close(self) -> None:
        """Stop the requests in flight from making further calls."""
        self._connection.closed.set()

    def _wait_for_explanation(self, prompt: str) -> None:
        """Send `prompt` on a new connection, because the requests in flight must stay stopped."""
        previous = self._connection
        seconds = max(self._clock.remaining_seconds, EXPLANATION_DURATION_FACTOR * previous.last_call_seconds + 1)
        deadline = time.monotonic() + min(seconds, MAX_EXPLANATION_SECONDS)
        self._budget.add_calls(self._final_call_count)
        self._connection = LlmConnection(self._budget)
        self._connection.has_replied = previous.has_replied
        request = LlmRequest(replace(self._resources, connection=self._connection), "explanation", prompt)
        while not (request.is_done or time.monotonic() > deadline or self._is_interrupted()):
            time.sleep(POLL_INTERVAL_SECONDS)
        self.close()
        self._check_configuration()
        self._pending += [request] if request.transcript.calls else []

    def _is_interrupted(self) -> bool:
        return self._clock.get_stop_reason() == "interrupted"

    def _record_request(self, request: LlmRequest) -> LlmTranscript:
        transcript = request.transcript
        if request.has_timed_out and transcript.end == "unfinished":
            transcript.errors.append(ProviderErrorKind.TIMEOUT.value)
            transcript.end = "failed"
        self._finished.append(transcript)
        if transcript.has_reply:
            self._consecutive_failures = 0
        elif transcript.end == "failed":
            self._consecutive_failures += 1
        return transcript

    def _wait_until(self, condition: Callable[[], bool]) -> None:
        while not (condition() or self._clock.get_stop_reason() or self._connection.configuration_error):
            time.sleep(POLL_INTERVAL_SECONDS)
        self._check_configuration()

    def _check_configuration(self) -> None:
        if description := self._connection.configuration_error:
            raise InputError(f"Cannot use the model: {description}.")
