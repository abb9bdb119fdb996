"""Classifies the exceptions of provider clients, and describes them without exposing a key."""

import math
import os
import re
import time
from collections.abc import Iterator, Mapping
from contextlib import suppress
from email.utils import parsedate_to_datetime
from enum import Enum
from http import HTTPStatus
from typing import Any

from langchain_core.exceptions import ContextOverflowError, IncompleteStreamError
from langchain_core.messages import AIMessage
from langchain_core.runnables import Runnable

from lawsmith.prompts.parse_reply import replace_control_characters

MAX_MESSAGE_LENGTH = 300  # of a server's own message
MIN_SECRET_LENGTH = 6  # shorter environment values, such as "true", also occur in ordinary text


class ProviderErrorKind(Enum):
    """The cause of a failed call. Each value is the text for the user."""

    AUTHENTICATION = (
        "the key is missing or was refused; check the provider's key variable, "
        "and for any other server name a variable with --api-key-env"
    )
    BILLING = "the account has no credit or quota left"
    NOT_FOUND = "there is no such model; check its name and the base URL"
    UNREACHABLE = "the server cannot be reached; check that it is running, and the base URL"
    INVALID_REQUEST = "the server refused the request"
    CONTEXT_OVERFLOW = "the prompt is too long for the model"
    RATE_LIMIT = "the rate limit or the quota was reached"
    SERVER_ERROR = "the server failed"
    TIMEOUT = "no reply came in time; allow longer with the model option timeout=SECONDS"
    INCOMPLETE_REPLY = "the reply broke off"
    UNKNOWN = "the reply could not be received or parsed"


_KIND_BY_STATUS: dict[int, ProviderErrorKind] = {
    HTTPStatus.UNAUTHORIZED: ProviderErrorKind.AUTHENTICATION,
    HTTPStatus.PAYMENT_REQUIRED: ProviderErrorKind.BILLING,
    HTTPStatus.FORBIDDEN: ProviderErrorKind.AUTHENTICATION,
    HTTPStatus.NOT_FOUND: ProviderErrorKind.NOT_FOUND,
    HTTPStatus.REQUEST_TIMEOUT: ProviderErrorKind.TIMEOUT,
    HTTPStatus.TOO_MANY_REQUESTS: ProviderErrorKind.RATE_LIMIT,
}
# For these kinds only the server's message tells what to change.
_KINDS_WITH_MESSAGE = (ProviderErrorKind.BILLING, ProviderErrorKind.NOT_FOUND, ProviderErrorKind.INVALID_REQUEST)

# OpenAI reports missing credit with HTTP 429 and Anthropic with 400. Google reports a bad key with 400.
_BILLING_MESSAGE = re.compile(r"insufficient_quota|credit balance|insufficient (?:credit|balance|funds)", re.IGNORECASE)
_BAD_KEY_MESSAGE = re.compile(r"API_KEY_INVALID|API key not valid")
_TOOL_MESSAGE = re.compile(r"tool|function", re.IGNORECASE)
_OPTION_MESSAGE = re.compile(r"temperature|top_[pk]|max_\w*tokens|\bseed\b|reasoning|thinking", re.IGNORECASE)
_KEY_LIKE_TOKEN = re.compile(r"\b(?:sk|pk|key)[-_][\w*.-]{6,}|(?=[\w*-]*[\d*])[\w*-]{24,}|(?<=Bearer )\S+")


def describe_provider_error(error: BaseException) -> str:
    """Return a clause that describes `error` to the user, such as `the server failed (HTTP 503)`."""
    kind, status = classify_provider_error(error), _get_status_code(error)
    description = f"{kind.value} ({f'HTTP {status}' if status else type(error).__name__})"
    return f"{description}: {_redact_keys(_get_server_message(error))}" if kind in _KINDS_WITH_MESSAGE else description


def classify_provider_error(error: BaseException) -> ProviderErrorKind:
    """Return the cause of `error`, which any provider's client may have raised."""
    if isinstance(error, ContextOverflowError):
        return ProviderErrorKind.CONTEXT_OVERFLOW
    if status := _get_status_code(error):
        if status >= HTTPStatus.INTERNAL_SERVER_ERROR:
            return ProviderErrorKind.SERVER_ERROR
        details = _get_error_details(error)
        if _BILLING_MESSAGE.search(details):
            return ProviderErrorKind.BILLING
        if _BAD_KEY_MESSAGE.search(details):
            return ProviderErrorKind.AUTHENTICATION
        return _KIND_BY_STATUS.get(status, ProviderErrorKind.INVALID_REQUEST)
    # By class name, because the clients use different HTTP libraries, any of which may not be installed.
    class_names = {base.__name__ for cause in _iter_causes(error) for base in type(cause).__mro__}
    if any("Timeout" in name for name in class_names):
        return ProviderErrorKind.TIMEOUT
    if class_names & {"ConnectError", "ConnectionRefusedError", "UnsupportedProtocol"}:
        return ProviderErrorKind.UNREACHABLE
    if class_names & {"TransportError", "ConnectionError", IncompleteStreamError.__name__}:
        return ProviderErrorKind.INCOMPLETE_REPLY
    return ProviderErrorKind.UNKNOWN


def is_tool_rejection(error: BaseException) -> bool:
    """Return True if the request that raised `error` might succeed without tools."""
    if isinstance(error, NotImplementedError):  # from `bind_tools`
        return True
    kind, details = classify_provider_error(error), _get_error_details(error)
    mentions_tools = bool(_TOOL_MESSAGE.search(details))
    if kind is ProviderErrorKind.INVALID_REQUEST:  # many servers give no reason
        return mentions_tools or not _OPTION_MESSAGE.search(details)
    return mentions_tools and kind in (ProviderErrorKind.NOT_FOUND, ProviderErrorKind.SERVER_ERROR)


def check_stream_finished(llm: Runnable[Any, Any], reply: AIMessage) -> None:
    """Raise IncompleteStreamError if `reply` from `llm` lacks Ollama's finish signal. Other clients check theirs."""
    if llm.get_name() == "ChatOllama" and not reply.response_metadata.get("done"):
        raise IncompleteStreamError


def parse_retry_after(error: BaseException) -> float | None:
    """Return the delay in seconds from the Retry-After header of `error`'s response, or None."""
    responses = (getattr(cause, "response", None) for cause in _iter_causes(error))
    for header in filter(None, (getattr(response, "headers", {}).get("retry-after") for response in responses)):
        with suppress(ValueError):
            return max(0.0, float(header)) if math.isfinite(float(header)) else None
        with suppress(ValueError):
            return max(0.0, float(parsedate_to_datetime(header).timestamp()) - time.time())
    return None


def _get_status_code(error: BaseException) -> int | None:
    codes = (getattr(cause, name, None) for cause in _iter_causes(error) for name in ("status_code", "code"))
    return next((code for code in codes if isinstance(code, int) and code >= HTTPStatus.BAD_REQUEST), None)


def _get_error_details(error: BaseException) -> str:
    """Return text to match against, never to show. OpenAI's error code and parameter are only in the body."""
    return f"{error} {getattr(error, 'body', '')}"


def _get_server_message(error: BaseException) -> str:
    """Return the innermost message of the response's JSON body, or else the exception's text."""
    bodies = (getattr(cause, name, None) for cause in _iter_causes(error) for name in ("body", "details", "error"))
    body = next(filter(None, bodies), error)
    while isinstance(body, Mapping) and (inner := body.get("error") or body.get("message")):
        body = inner
    return str(body)


def _redact_keys(message: str) -> str:
    """Remove every environment value, since any variable may hold the key, and every token that looks like a key."""
    for value in sorted(os.environ.values(), key=len, reverse=True):
        if len(value) >= MIN_SECRET_LENGTH:
            message = message.replace(value, "[redacted]")
    printable = replace_control_characters(message[: 10 * MAX_MESSAGE_LENGTH])
    return _KEY_LIKE_TOKEN.sub("[redacted]", printable)[:MAX_MESSAGE_LENGTH].rstrip(". ")


def _iter_causes(error: BaseException | None) -> Iterator[BaseException]:
    """Some clients wrap the exception that holds the status code or the response headers."""
    while error is not None:
        yield error
        error = error.__context__
