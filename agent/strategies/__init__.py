"""Strategies: the sampler, proposers, fitter, loss and stop rule that the graph's nodes use."""
