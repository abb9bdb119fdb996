"""The evolutionary search: a population of islands, evolved in rounds by the compiled kernels."""
