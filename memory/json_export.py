"""Export and import structures as JSON, to move a library to another machine."""

from collections.abc import Iterable
from typing import Annotated

from pydantic import BaseModel, Field

from lawsmith.memory.structure import Structure, parse_snippet
from lawsmith.tools.equation import Equation
from lawsmith.tools.errors import InputError
from lawsmith.tools.runtime.file_io import read_json

FORMAT = 1
MAX_QUOTED_LENGTH = 80  # of a snippet in an error message


class _SnippetEntry(BaseModel):
    text: str
    variables: list[str]


class _StructureEntry(BaseModel):
    name: Annotated[str, Field(min_length=1)]
    description: str
    score: Annotated[float, Field(gt=0, le=100)]
    snippets: Annotated[list[_SnippetEntry], Field(min_length=1)]


class _ExportFile(BaseModel):
    format: int
    structures: list[_StructureEntry]


def export_structures(structures: Iterable[Structure]) -> str:
    """Return `structures` as the text of an export file."""
    entries = [
        _StructureEntry(
            name=structure.name,
            description=structure.description,
            score=structure.score,
            snippets=[
                _SnippetEntry(text=snippet.text(), variables=list(snippet.used_variables))
                for snippet in structure.snippets
            ],
        )
        for structure in structures
    ]
    return _ExportFile(format=FORMAT, structures=entries).model_dump_json(indent=2) + "\n"


def import_structures(contents: bytes) -> list[Structure]:
    """Parse the `contents` of an export file. Raise InputError if any entry is invalid."""
    return [
        Structure(entry.name, entry.description, tuple(map(_parse_entry, entry.snippets)), entry.score)
        for entry in read_json(_ExportFile, contents, FORMAT, "The export").structures
    ]


def _parse_entry(entry: _SnippetEntry) -> Equation:
    quoted = repr(entry.text[:MAX_QUOTED_LENGTH])
    try:
        snippet = parse_snippet(entry.text, tuple(dict.fromkeys(entry.variables)))
    except InputError as error:
        raise InputError(f"The snippet {quoted} cannot be read. {error}") from None
    if snippet.constants or not snippet.used_variables:
        raise InputError(f"The snippet {quoted} must use a variable, and list all its names as variables.")
    return snippet
