"""Fixed messages that an LLM receives in place of a tool's result, or after it."""

ANSWER_NOW = "That was your last tool call. Give your answer now."
INVALID_JSON = "The arguments were not valid JSON."
NOT_RUN = "It was not run."
STOPPED = "The user stopped this."
TOO_MANY_CALLS = "Not run: there were too many calls at once."
UNKNOWN_TOOL = "There is no such tool. The tools are: {tool_names}."
