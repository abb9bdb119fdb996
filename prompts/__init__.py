"""The prompts and fixed messages that an LLM receives, and the parsers for its replies."""
