"""Whether anything is lost when several processes write to one library at once."""

import multiprocessing
import tempfile
import time
from argparse import ArgumentParser, Namespace
from concurrent.futures import ProcessPoolExecutor
from contextlib import closing
from functools import partial
from pathlib import Path
from threading import Barrier

import lawsmith
from lawsmith.evals.arguments import POSITIVE_INTEGER, add_shared_options
from lawsmith.evals.benchmarks.workload import write_table
from lawsmith.memory.library import Library
from lawsmith.memory.shared_library import read_shared_library
from lawsmith.memory.structure import Structure
from lawsmith.tools.equation import parse

MERGE_COUNT = 10  # by each writer after its run, back to back, so that the writers contend
SHARED_STRUCTURE = "common"  # every merge adds a snippet to it


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("--writers", type=POSITIVE_INTEGER, default=8, metavar="N", help="(default: %(default)s)")
    add_shared_options(parser.add_argument, rounds=4)


def run(args: Namespace) -> str:
    spawn, start = multiprocessing.get_context("spawn"), time.monotonic()
    with (
        tempfile.TemporaryDirectory() as directory,
        spawn.Manager() as manager,
        ProcessPoolExecutor(args.writers, spawn) as pool,
    ):
        writer = partial(_run_writer, Path(directory), args.rounds, manager.Barrier(args.writers))
        written = {name for names in pool.map(writer, range(args.writers)) for name in names}
        stored = read_shared_library(Path(directory, "library"))
    snippet_count = len(stored[SHARED_STRUCTURE].snippets)
    return (
        f"{args.writers} writers made a run and {MERGE_COUNT} merges each, in {time.monotonic() - start:.0f} s.\n"
        f"The library has {len(written & stored.keys())} of their {len(written)} structures.\n"
        f"The one that they all added to has {snippet_count} of its {args.writers * MERGE_COUNT} snippets."
    )


def _run_writer(directory: Path, round_count: int, barrier: Barrier, index: int) -> list[str]:
    """Return the names of the structures that this writer stored."""
    library_path, table = directory / "library", write_table(directory, index)
    barrier.wait()
    try:
        result = lawsmith.discover(table, "y", rounds=round_count, time=None, jobs=1, library=library_path)
    finally:  # after a failure too, or the other writers would wait for ever
        barrier.wait()
    names = [structure["name"] for structure in result.to_dict()["structures"] if structure["stored"]]
    for merge_index in range(MERGE_COUNT):
        names.append(variable := f"x{index}_{merge_index}")
        with closing(Library(library_path)) as library:
            for name in (variable, SHARED_STRUCTURE):
                library.add_structure(Structure(name, "", (parse(f"sin({variable})", (variable,)),), 50.0))
    return names
