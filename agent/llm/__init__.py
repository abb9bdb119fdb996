"""Everything between lawsmith and an LLM: the client, the tool loop, the token budget and the transcripts."""
