"""The actions of `lawsmith library`."""

from argparse import Namespace
from collections.abc import Sequence
from contextlib import closing
from pathlib import Path

from lawsmith.memory.json_export import export_structures, import_structures
from lawsmith.memory.library import Library
from lawsmith.memory.shared_library import LOCK_FILE_NAME, merge_into_shared_library, read_shared_library
from lawsmith.memory.structure import Structure, sort_by_score
from lawsmith.prompts.parse_reply import replace_control_characters
from lawsmith.report.output_files import write_new_file
from lawsmith.tools.equation import parse
from lawsmith.tools.errors import InputError
from lawsmith.tools.runtime.kernel_loading import ensure_kernels

SEARCH_RESULT_COUNT = 10
MAX_IMPORT_MB = 20  # about 50,000 snippets


def run_action(args: Namespace) -> None:
    """Run `args.action` on the library in `args.directory`."""
    ensure_kernels()
    if args.action == "import":
        return _import_file(args.directory, args.file)
    structures = _read_structures(args.directory)
    match args.action:
        case "list":
            _print_list(structures, structures)
        case "search":
            _print_list(_find_nearest(args.directory, args.expression), structures)
        case "show":
            _print_structure(args.name, structures)
        case "export":
            _export_file(structures, args.file)
    return None


def _read_structures(directory: Path) -> list[Structure]:
    """Read the library in `directory`. Opening would create one there, so a mistyped path is rejected first."""
    if (directory / LOCK_FILE_NAME).exists():
        return sort_by_score(read_shared_library(directory).values())
    if directory.is_dir() and not any(directory.iterdir()):
        return []
    raise InputError(f"{directory} is not a library. `lawsmith discover ... --library DIR` makes one.")


def _print_list(listed: Sequence[Structure], structures: Sequence[Structure]) -> None:
    numbers = {structure.name: number for number, structure in enumerate(structures, 1)}
    print("number  score  snippets  name" if listed else "There are no structures.")
    for structure in listed:
        name = replace_control_characters(structure.name)
        print(f"{numbers.get(structure.name, ''):6}  {structure.score:5.0f}  {len(structure.snippets):8}  {name}")


def _find_nearest(directory: Path, expression: str) -> list[Structure]:
    with closing(Library(directory)) as library:
        return library.find_nearest(1.0 * parse(expression, parse(expression, ()).constants), SEARCH_RESULT_COUNT)


def _print_structure(name: str, structures: Sequence[Structure]) -> None:
    keys = {str(number): structure for number, structure in enumerate(structures, 1)} | {
        structure.name: structure for structure in structures
    }
    if name not in keys:
        raise InputError(f"There is no structure {name!r}. Give a name or a number from `lawsmith library list`.")
    structure = keys[name]
    print(
        f"{replace_control_characters(structure.name)} (score {structure.score:.0f} of 100)",
        replace_control_characters(structure.description),
        sep="\n",
    )
    for snippet in structure.snippets:
        print(f"    {snippet.text(4)}")


def _export_file(structures: Sequence[Structure], file: Path) -> None:
    write_new_file(file, export_structures(structures).encode())
    print(f"Wrote {len(structures)} structure(s) to {file}.")


def _import_file(directory: Path, file: Path) -> None:
    try:
        if file.stat().st_size > MAX_IMPORT_MB * 1e6:
            raise InputError(f"{file} is over the limit of {MAX_IMPORT_MB} MB.")
        structures = import_structures(file.read_bytes())
    except OSError as error:
        raise InputError(f"Cannot read {file}: {error.strerror}.") from None
    merge_into_shared_library(directory, structures)
    print(f"Merged {len(structures)} structure(s) into {directory}.")
