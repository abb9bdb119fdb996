"""Suites: the shipped catalogues, a user's own, and LLM-SRBench's official rows."""

import tomllib
from pathlib import Path
from typing import Any

import numpy as np
from pydantic import ValidationError

from lawsmith.evals.datasets.case import Case
from lawsmith.evals.datasets.formula import parse_formula
from lawsmith.evals.datasets.sources import CsvSource, Hdf5Source, SampledSource, SimulatedSource, Source
from lawsmith.tools.errors import InputError

CATALOGUE_DIRECTORY = Path(__file__).parent / "catalogues"
HELD_OUT_SUITE = "textbook-aside"  # reported in totals only, so that nobody tunes on it
DUMMY_SUFFIX = "+dummies"


def list_suite_names() -> list[str]:
    """Return the names of the shipped suites."""
    return sorted(path.stem for path in CATALOGUE_DIRECTORY.glob("*.toml"))


def load_suite(suite: str, *, names: bool = False, official: Path | None = None) -> list[Case]:
    """Load the cases of a suite.

    Args:
        suite: the name of a shipped suite, one of its groups (`lsr-synth:matsci`), or a directory with a suite.toml.
            A shipped suite's name may end in `+dummies`, which adds irrelevant inputs to each case.
        names: whether methods see the real column names instead of x0, x1, ... and y.
        official: LLM-SRBench's HDF5 file, from which the rows are then read.
    """
    if (Path(suite) / "suite.toml").is_file():
        suite_id, sources = str(Path(suite).resolve()), _read_catalogue(Path(suite) / "suite.toml")
    else:
        suite_id, _, group = suite.partition(":")
        if (catalogue := suite_id.removesuffix(DUMMY_SUFFIX)) not in list_suite_names():
            raise InputError(
                f"No suite {suite!r}. Give a directory with a suite.toml, or: {', '.join(list_suite_names())}."
            )
        sources = _read_catalogue(CATALOGUE_DIRECTORY / f"{catalogue}.toml")
        if catalogue != suite_id:
            sources = {name: _add_dummy_inputs(name, source) for name, source in sources.items()}
        if group:
            groups = sorted({source.group for source in sources.values()})
            if group not in groups:
                raise InputError(f"{suite_id} has no group {group!r}. Its groups are: {', '.join(groups)}.")
            sources = {name: source for name, source in sources.items() if source.group == group}
    if official is not None:
        sources = _read_official_sources(suite_id, sources, official)
    return [Case(suite_id, name, source, names) for name, source in sources.items()]


def is_held_out(suite: str) -> bool:
    """Return whether `suite` is HELD_OUT_SUITE, with or without dummy inputs."""
    return suite.removesuffix(DUMMY_SUFFIX) == HELD_OUT_SUITE


def _add_dummy_inputs(name: str, source: Source) -> Source:
    if not isinstance(source, SampledSource):
        raise InputError(f"{DUMMY_SUFFIX} needs inputs that are drawn from ranges, and those of {name} are not.")
    return source.with_dummy_inputs(np.random.default_rng(list(name.encode())))


def _read_catalogue(path: Path) -> dict[str, Source]:
    try:
        entries = tomllib.loads(path.read_text(encoding="utf-8"))
    except (tomllib.TOMLDecodeError, UnicodeDecodeError) as error:
        raise InputError(f"{path} is not valid TOML: {error}") from error
    if not entries or not all(isinstance(entry, dict) for entry in entries.values()):
        raise InputError(f"{path} must hold one [table] for each case, and nothing else.")
    sources = {}
    for name, entry in entries.items():
        try:
            sources[name] = _parse_source(entry, path.parent)
        except ValidationError as error:
            detail = max(error.errors(), key=lambda detail: len(detail["loc"]))  # a union's most specific error
            raise InputError(f"{path}, [{name}] {'.'.join(map(str, detail['loc'][:2]))}: {detail['msg']}") from error
        except InputError as error:
            raise InputError(f"{path}, [{name}]: {error}") from error
    return sources


def _parse_source(entry: dict[str, Any], directory: Path) -> Source:
    source: Source
    if "train" in entry:
        files = {split: directory / str(entry[split]) for split in ("train", "test", "ood") if split in entry}
        source = CsvSource.model_validate(entry | files)
    else:
        source = SimulatedSource.model_validate(entry) if "rates" in entry else SampledSource.model_validate(entry)
    if not source.inputs or source.target in source.inputs:
        raise InputError(f"Give at least one input, and a target that is not one of them (it is {source.target!r}).")
    if source.law is not None:
        parse_formula(source.law, list(source.inputs))
    return source


def _read_official_sources(suite: str, sources: dict[str, Source], file: Path) -> dict[str, Source]:
    """Match by name, never by position: the release numbers its problems with gaps."""
    import h5py

    if suite not in ("lsr-transform", "lsr-synth"):
        raise InputError(f"Official rows exist for lsr-transform and lsr-synth, not for {suite}.")
    try:
        archive = h5py.File(file)
    except OSError as error:
        raise InputError(f"Cannot open {file}. Give the path of LLM-SRBench's lsr_bench_data.hdf5.") from error
    official_sources: dict[str, Source] = {}
    with archive:
        for name, source in sources.items():
            key = f"lsr_synth/{source.group}/{name}" if suite == "lsr-synth" else f"lsr_transform/{name}"
            if key in archive:
                shared = source.model_dump(include={"group", "about", "target", "law"})
                official_sources[name] = Hdf5Source(**shared, inputs=list(source.inputs), file=file, key=key)
    if not official_sources:
        raise InputError(f"{file} holds none of the problems of {suite}.")
    return official_sources
