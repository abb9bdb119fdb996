"""MOD-SR: diffusion over token embeddings, guided through a differentiable tree."""
