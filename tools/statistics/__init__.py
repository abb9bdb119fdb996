"""Statistics that every workflow shares: noise models, robust fits, covariance, description length and tests."""
