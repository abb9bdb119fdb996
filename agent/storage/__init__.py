"""How a run is stored: its manifest, its checkpoints and its result."""
