"""The two trained solvers, E2E and MOD-SR, with their training. docs/neural.md is the guide. They need torch.

The attribute names of every `nn.Module` here are the keys of stored weights, so renaming one breaks users' files.
"""
