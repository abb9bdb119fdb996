"""`record.settings`: the options of a search in the layout of the stored result."""

from pathlib import Path
from typing import Any, Self

from pydantic import BaseModel, ConfigDict

from lawsmith.agent.config import DEFAULT_MAX_CALLS, DEFAULT_MAX_TOKENS, RunConfig
from lawsmith.agent.presets import PresetName


class Settings(BaseModel):
    """A stored schema, which only reports. A run is configured by `RunConfig`."""

    model_config = ConfigDict(frozen=True)

    time: float | None
    rounds: int | None
    seed: int
    jobs: int | None
    library: Path | None
    solver: str = "search"  # its name, or "custom" for an instance
    preset: PresetName | None = None
    given: dict[str, Any] = {}  # the options of the "knowledge" section that were set
    hints: tuple[str, ...] = ()
    start_from: tuple[str, ...] = ()
    max_calls: int = DEFAULT_MAX_CALLS
    max_tokens: int = DEFAULT_MAX_TOKENS
    share_rows: int = 0
    initialiser: bool
    analysis: bool
    structures: bool
    additive: bool
    without: tuple[str, ...]

    @classmethod
    def from_config(cls, config: RunConfig) -> Self:
        """Return the stored form of the options in `config`."""
        values = {name: value for name, value in config if name in cls.model_fields}
        values["solver"] = config.solver if isinstance(config.solver, str) else "custom"
        return cls(**values, given=config.to_options("discover", "knowledge"))
