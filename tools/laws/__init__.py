"""Named laws: the catalogue, and how its laws are matched to a problem. docs/laws.md describes the file format."""
