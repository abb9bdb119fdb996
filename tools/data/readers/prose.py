"""Detection of a sentence or a title whose word count happens to equal the number of columns."""

import re
from collections.abc import Sequence

from lawsmith.tools.data.readers.cell_grid import COMMENT_MARK

_FUNCTION_WORD = r"(?i:the|this|these|versus|using|were|with|and)|of|for|was|are"
_AMBIGUOUS_FUNCTION_WORD = r"a|an|as|at|by|from|in|is|on|per|to|vs\.?"  # also symbols, as in bx by bz
_TITLE_NOUN = r"data|file|results|measurements|readings|curve|sweep|series|experiment|test|log"

_PHRASE = re.compile(rf"[^\W\d_]{{4}} (?:(?:{_AMBIGUOUS_FUNCTION_WORD}) )+[^\W_]{{4}}")  # measured at noon
_TITLE = re.compile(rf"(?i)(?:[^\W\d_]{{3,}} )+(?:{_TITLE_NOUN})\.?")  # pendulum data
_SENTENCE_CASE = re.compile(r"(?=.* [a-z]{4})[A-Z][a-z]{3,}(?: [a-z]+| \d+)+\.?")  # Pressure calibration
_CLAUSE = re.compile(rf"(?:{_FUNCTION_WORD}|{_AMBIGUOUS_FUNCTION_WORD}) [^\W_]{{3}}")


def is_prose(cells: Sequence[str], text: str, is_comment: bool) -> bool:
    """Return True if a whitespace-separated line reads as prose, and so is not a header.

    Args:
        cells: The line's cells.
        text: The line without its comment mark.
        is_comment: Whether it had a comment mark. Comments are more often prose, so weaker evidence suffices.
    """
    words = [re.sub(rf"^{COMMENT_MARK}\s*", "", cell) for cell in cells]
    if any(re.fullmatch(_FUNCTION_WORD, word) for word in words):
        return True
    if any(re.fullmatch(_AMBIGUOUS_FUNCTION_WORD, word) for word in words) and _PHRASE.search(text):
        return True
    return bool(_TITLE.fullmatch(text) or (is_comment and _SENTENCE_CASE.fullmatch(text)))


def has_clause(cells: Sequence[str]) -> bool:
    """Return True if one of the comma-separated `cells` continues a sentence, as in `Measured twice, by hand`."""
    return any(_CLAUSE.match(cell) for cell in cells[1:])
