"""The graph's nodes, one per file. Each takes the state and returns what it changes."""
