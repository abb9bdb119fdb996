"""Model selection: from candidates to one model, with its diagnostics, verdict and alternatives."""
