"""Real tables from a directory: CSV files, and a `problems.json` that lists each one's target and inputs."""

import zlib
from argparse import ArgumentParser, Namespace
from pathlib import Path
from typing import Any

from pydantic import BaseModel, ValidationError

from lawsmith.evals.arguments import add_shared_options
from lawsmith.tools.data.dataset import load_dataset
from lawsmith.tools.data.problem import Problem
from lawsmith.tools.data.table import read_table
from lawsmith.tools.errors import InputError

INDEX_FILE_NAME = "problems.json"


class RealTable(BaseModel, frozen=True):
    """One entry of the index. Other keys are ignored."""

    name: str
    file: str
    test_file: str | None = None  # for a fixed split
    target: str | list[str]  # a list for an ODE, which these evals skip
    inputs: list[str]
    sigma: str | None = None
    law: str | dict[str, str] | None = None  # the accepted form, with named constants
    constants: dict[str, float] = {}  # their values on the whole table
    fitted_on: str = "target"  # or "log(target)"
    published: dict[str, Any] = {}

    def load_problem(self, directory: Path, is_test: bool = False) -> Problem:
        """Read the table's file in `directory`, or its test file if `is_test`."""
        assert isinstance(self.target, str)
        table = read_table(directory / (self.test_file if is_test and self.test_file else self.file))
        return load_dataset(table, self.target, self.inputs, sigma=self.sigma).problem


class _Index(BaseModel):
    problems: list[RealTable]


def add_table_arguments(parser: ArgumentParser) -> None:
    """Declare on `parser` the arguments that `list_real_tables` reads."""
    parser.add_argument("directory", type=Path, metavar="DIR", help=f"holds the tables and {INDEX_FILE_NAME}")
    parser.add_argument(
        "--part",
        choices=["tuning", "reserved", "all"],
        default="tuning",
        help="a third of the tables is reserved for final figures (default: %(default)s)",
    )
    add_shared_options(parser.add_argument, "every")


def list_real_tables(args: Namespace) -> list[RealTable]:
    """Return the tables of `args.directory` in `args.part`. A hash of the names decides which third is reserved."""
    path = args.directory / INDEX_FILE_NAME
    try:
        tables = _Index.model_validate_json(path.read_bytes()).problems
    except (OSError, ValidationError) as error:
        raise InputError(f"Cannot read {path} as an index of tables: {error}") from None
    tables = [table for table in tables if isinstance(table.target, str)]
    reserved = sorted((table.name for table in tables), key=lambda name: zlib.crc32(name.encode()))[::3]
    selected = [
        table for table in tables if args.part == "all" or (table.name in reserved) == (args.part == "reserved")
    ]
    return selected[:: args.every]
