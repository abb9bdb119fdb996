"""The limits on a run's LLM calls and tokens."""

import threading
from typing import Literal


class TokenBudget:
    """Allows `max_calls` calls and `max_tokens` tokens. Concurrent calls each reserve their expected cost first."""

    def __init__(self, max_calls: int, max_tokens: int) -> None:
        self.remaining_calls = max_calls
        self.exhausted_limit: Literal["calls", "tokens"] | None = None
        self._remaining_tokens = max_tokens
        self._max_tokens_per_call = 0  # observed so far
        self._lock = threading.Lock()

    def reserve_call(self, prompt_tokens: int) -> int | None:
        """Reserve one call with a prompt of `prompt_tokens`. Return the tokens reserved, or None if over budget."""
        with self._lock:
            expected_tokens = max(prompt_tokens, self._max_tokens_per_call)
            if not self.exhausted_limit and expected_tokens > self._remaining_tokens:
                self.exhausted_limit = "tokens"
            if self.exhausted_limit:
                return None
            self.remaining_calls -= 1
            self._remaining_tokens -= expected_tokens
            self.exhausted_limit = None if self.remaining_calls else "calls"
            return expected_tokens

    def commit_reservation(self, reserved_tokens: int, used_tokens: int) -> None:
        """Replace a reservation of `reserved_tokens` by the call's `used_tokens`."""
        with self._lock:
            self._remaining_tokens += reserved_tokens - used_tokens
            self._max_tokens_per_call = max(self._max_tokens_per_call, used_tokens)

    def add_calls(self, call_count: int) -> None:
        """Allow `call_count` more calls, unless the tokens are exhausted."""
        with self._lock:
            self.remaining_calls += call_count
            if self.exhausted_limit == "calls" and self.remaining_calls > 0:
                self.exhausted_limit = None

    def charge_usage(self, call_count: int, token_count: int) -> None:
        """Deduct the `call_count` calls and `token_count` tokens that a run used before it was resumed."""
        self.remaining_calls -= call_count
        self._remaining_tokens -= token_count
        self.exhausted_limit = None if self.remaining_calls > 0 else "calls"
