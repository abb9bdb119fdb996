"""The format of result files: one JSON line for each case and seed, with all that is needed to score it again.

The field names are stored keys, and those of `Setup` are also hashed into the file names.
"""

import hashlib
from collections.abc import Iterable
from pathlib import Path

from pydantic import BaseModel, ConfigDict, ValidationError

from lawsmith.tools.errors import InputError
from lawsmith.tools.runtime.file_io import write_atomically


class FrozenModel(BaseModel):
    model_config = ConfigDict(frozen=True)


class Setup(FrozenModel):
    """Everything that determines a result, apart from the case and the seed."""

    method: str = "lawsmith"
    label: str | None = None
    time: float | None = 10.0
    rounds: int | None = None
    options: dict[str, str | bool] = {}  # keyword arguments of `lawsmith.discover`
    noise: float = 0.0
    rows: int | None = 500  # None for all
    names: bool = False
    official: Path | None = None
    rms_noise: float = 0.0

    @property
    def contender(self) -> str:
        """The method, with its options and budget."""
        switches = [f"{name}={value}" for name, value in sorted(self.options.items()) if name != "base_url"]
        time = [] if self.time is None else [f"{self.time:g}s"]
        rounds = [] if self.rounds is None else [f"{self.rounds} rounds"]
        return " ".join([self.label or self.method, *switches, *time, *rounds])

    @property
    def conditions(self) -> str:
        """The data that a method gets. Contenders are compared only under the same conditions."""
        levels = {"noise": self.noise, "RMS noise": self.rms_noise}
        noises = [f"{100 * level:g}% {kind}" for kind, level in levels.items() if level]
        parts = [f"{self.rows or 'all'} rows", *(noises or ["clean"])]
        return ", ".join(parts + ["names shown"] * self.names + ["official rows"] * bool(self.official))


class HistoryEntry(FrozenModel):
    seconds: float
    equation: str


class Answer(FrozenModel):
    """What a method returns. Only `equation` is required, and it alone determines exact recovery."""

    equation: str
    front: list[str] = []
    history: list[HistoryEntry] = []  # each change of the best equation
    seconds: float | None = None  # of search; by default, the wall time of the call
    fits: int | None = None


class PredictionMetrics(FrozenModel):
    """How well an equation predicts one table. Accuracies are keyed by tolerance."""

    nmse: float
    r2: float
    strict: dict[str, bool]
    trimmed: dict[str, bool]


class Score(FrozenModel):
    exact: bool | None  # None when the case has no known law
    exact_on_front: bool | None
    solved_at: float | None  # the seconds after which the best equation stayed exact
    size: int | None
    test: PredictionMetrics
    ood: PredictionMetrics | None


class EvalRecord(FrozenModel):
    suite: str
    case: str
    group: str
    seed: int
    setup: Setup
    answer: Answer | None  # None after a crash or a timeout
    error: str | None = None
    wall_seconds: float | None = None
    score: Score


def get_results_path(directory: Path, suite: str, setup: Setup) -> Path:
    """Return the file in `directory` for `suite` and `setup`. It is deterministic, so that a command can resume."""
    # Version 0.2 had no `rms_noise`, so it is left out where it is 0, and earlier files keep their names.
    fields = setup.model_dump_json(exclude=None if setup.rms_noise else {"rms_noise"})
    digest = hashlib.sha256(f"{suite} {fields}".encode()).hexdigest()[:8]
    method_name = "".join(character if character.isalnum() else "_" for character in setup.label or setup.method)
    return directory / f"{Path(suite).name}.{method_name}.{digest}.jsonl"


def read_records(file: Path) -> list[EvalRecord]:
    """Read the result file `file`."""
    try:
        return [EvalRecord.model_validate_json(line) for line in file.read_bytes().splitlines()]
    except (OSError, ValidationError) as error:
        raise InputError(f"{file} is not a file of eval results.") from error


def write_records(file: Path, records: Iterable[EvalRecord]) -> None:
    """Replace `file` by `records` atomically, so that an interruption loses nothing."""
    write_atomically(file, "".join(record.model_dump_json() + "\n" for record in records).encode())
