"""The agent's memory: exemplars within a run, and the structure library across runs."""
