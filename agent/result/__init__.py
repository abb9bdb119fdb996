"""The one result of every workflow: its laws, how the run went, and what the laws predict."""
