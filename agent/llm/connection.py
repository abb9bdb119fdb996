"""Single calls to a provider during a search: charged to the budget, and retried where that can help."""

import threading
import time
from collections.abc import Sequence

from langchain_core.language_models import LanguageModelInput
from langchain_core.messages import AIMessage, BaseMessage
from langchain_core.messages.utils import count_tokens_approximately
from langchain_core.runnables import Runnable

from lawsmith.agent.llm.budget import TokenBudget
from lawsmith.agent.llm.provider_errors import (
    ProviderErrorKind,
    check_stream_finished,
    classify_provider_error,
    describe_provider_error,
    is_tool_rejection,
    parse_retry_after,
)
from lawsmith.agent.llm.transcript import LlmTranscript

RETRY_DELAYS_SECONDS = (1.0, 2.0, 4.0)  # unless the server sends Retry-After
MAX_RETRY_AFTER_SECONDS = 60.0  # a longer delay means an exhausted quota, not a busy server
MAX_REPLY_LENGTH = 200_000  # in characters; a reply is stored, and sent back in the next turn

_REJECTIONS = (
    ProviderErrorKind.AUTHENTICATION,
    ProviderErrorKind.BILLING,
    ProviderErrorKind.NOT_FOUND,
    ProviderErrorKind.INVALID_REQUEST,
)
_NON_RETRYABLE_ERRORS = (*_REJECTIONS, ProviderErrorKind.CONTEXT_OVERFLOW)
_CONFIGURATION_ERRORS = (*_REJECTIONS, ProviderErrorKind.UNREACHABLE)  # only before the first reply

LlmRunnable = Runnable[LanguageModelInput, AIMessage]


class NoReplyError(Exception):
    """The request cannot continue. Its transcript records why."""


class LlmConnection:
    """Shared by a run's threads, so that all of them respect one `budget` and one retry delay."""

    def __init__(self, budget: TokenBudget) -> None:
        self.budget = budget
        self.closed = threading.Event()
        self.has_replied = False
        self.last_call_seconds = 0.0
        self._last_configuration_error: str | None = None
        self._earliest_call_time = 0.0

    @property
    def configuration_error(self) -> str | None:
        """A description of an error such as a wrong key. Any successful reply shows that there is none."""
        return None if self.has_replied else self._last_configuration_error

    def invoke(self, llm: LlmRunnable, messages: Sequence[BaseMessage], transcript: LlmTranscript) -> AIMessage:
        """Send `messages` to `llm`, recording the cost and any errors in `transcript`.

        Raises:
            NoReplyError: if all attempts fail, the budget is exhausted or the connection is closed.
            Exception: the client's own, if tools were offered and the server rejects them.
        """
        for default_delay in (*RETRY_DELAYS_SECONDS, None):
            try:
                return self._invoke_once(llm, messages, transcript)
            except NoReplyError:
                raise
            except Exception as error:  # the clients' exceptions have no common base class
                if transcript.tools and is_tool_rejection(error):
                    raise
                transcript.errors.append(describe_provider_error(error))
                kind, retry_after = classify_provider_error(error), parse_retry_after(error)
            if kind in _CONFIGURATION_ERRORS:
                self._last_configuration_error = transcript.errors[-1]
            is_permanent = kind in _NON_RETRYABLE_ERRORS or (retry_after or 0) > MAX_RETRY_AFTER_SECONDS
            if default_delay is None or is_permanent or self.configuration_error:
                break
            delay = default_delay if retry_after is None else retry_after
            self._earliest_call_time = max(self._earliest_call_time, time.monotonic() + delay)
        transcript.end = "failed"
        raise NoReplyError

    def _invoke_once(self, llm: LlmRunnable, messages: Sequence[BaseMessage], transcript: LlmTranscript) -> AIMessage:
        while (delay := self._earliest_call_time - time.monotonic()) > 0 and not self.closed.wait(delay):
            pass
        estimated_input_tokens = count_tokens_approximately(messages)
        reserved_tokens = None if self.closed.is_set() else self.budget.reserve_call(estimated_input_tokens)
        if reserved_tokens is None:
            raise NoReplyError
        transcript.calls += 1
        transcript.input_tokens += estimated_input_tokens  # billed even if the run ends before the reply
        input_tokens = output_tokens = 0
        start_time = time.monotonic()
        try:
            reply = llm.invoke(messages)
            check_stream_finished(llm, reply)
            usage = reply.usage_metadata
            # Some servers report no usage, and the budget must hold for them too.
            input_tokens = (usage and usage["input_tokens"]) or estimated_input_tokens
            output_tokens = (usage and usage["output_tokens"]) or count_tokens_approximately([reply])
        finally:
            transcript.input_tokens += input_tokens - estimated_input_tokens
            transcript.output_tokens += output_tokens
            self.budget.commit_reservation(reserved_tokens, input_tokens + output_tokens)
        self.has_replied, self.last_call_seconds = True, time.monotonic() - start_time
        if len(f"{reply.content}{reply.tool_calls}{reply.invalid_tool_calls}") > MAX_REPLY_LENGTH:
            transcript.errors.append(f"the reply was over the limit of {MAX_REPLY_LENGTH:,} characters")
            transcript.end = "failed"
            raise NoReplyError
        return reply
