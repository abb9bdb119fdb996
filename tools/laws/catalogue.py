"""Load named laws from TOML files, and look them up by name or by words."""

import difflib
import re
from collections.abc import Iterable, Sequence
from functools import cache
from pathlib import Path

import rtoml  # every search reads the catalogue, which takes tomllib seven times as long
from pydantic import ValidationError

from lawsmith.tools.errors import InputError
from lawsmith.tools.laws.hyperparameters import USAGE_WEIGHTS
from lawsmith.tools.laws.named_law import NamedLaw, Quantity, list_symbols

MAX_FILE_BYTES = 2_000_000
MIN_NAME_SIMILARITY = 0.65
MIN_PREFIX_LENGTH = 4  # "conc" matches "concentration", but "con" does not

_DIRECTORY = Path(__file__).parent
_ARITHMETIC = re.compile(r"[*/+^(=]")
_WORD = re.compile(r"[A-Z]?[a-z]{2,}|pH|[A-Z]+(?![a-z]{2})|[a-z]")


def load_laws(paths: Sequence[str | Path] = ()) -> list[NamedLaw]:
    """Return the laws in the user's files `paths`, then the built-in ones whose names those do not take.

    Raises:
        InputError: if a file cannot be read or states an invalid law.
    """
    user_laws = [law for path in paths for law in _read_user_file(Path(path))]
    names = {law.name.casefold() for law in user_laws}
    return [*user_laws, *(law for law in _load_builtin_laws() if law.name.casefold() not in names)]


@cache
def load_quantities() -> dict[str, Quantity]:
    """Return the quantities that a law's variables can name."""
    return {name: Quantity(**fields) for name, fields in rtoml.load(_DIRECTORY / "quantities.toml").items()}


def may_be_law_name(text: str) -> bool:
    """Return False if `text` holds arithmetic, so that the catalogue need not be loaded to look it up."""
    return not _ARITHMETIC.search(text)


def find_law(name: str, laws: Iterable[NamedLaw]) -> NamedLaw | None:
    """Return the first of `laws` with `name` as its name or an alias, ignoring case and punctuation."""
    key = _normalize_name(name)
    return next((law for law in laws if key in map(_normalize_name, (law.name, *law.aliases))), None)


def get_law(name: str, laws: Sequence[NamedLaw]) -> NamedLaw:
    """Return `find_law(name, laws)`, or raise InputError with the most similar names."""
    if law := find_law(name, laws):
        return law
    names = {law.name.casefold(): law.name for law in laws}
    similar = [names[key] for key in difflib.get_close_matches(name.casefold(), names, cutoff=MIN_NAME_SIMILARITY)]
    similar += [law.name for law in search_laws_by_words(name, laws)[:3] if law.name not in similar]
    advice = f"Did you mean {' or '.join(map(repr, similar))}?" if similar else "`lawsmith laws list` lists them."
    raise InputError(f"There is no law named {name!r}. {advice}")


def select_field(field: str, laws: Sequence[NamedLaw]) -> list[NamedLaw]:
    """Return those `laws` whose field contains the text `field`, or raise InputError if there are none."""
    if selected := [law for law in laws if _normalize_name(field) in _normalize_name(law.field)]:
        return selected
    raise InputError(f"There is no field {field!r}. They are: {', '.join(dict.fromkeys(law.field for law in laws))}.")


def search_laws_by_words(text: str, laws: Iterable[NamedLaw]) -> list[NamedLaw]:
    """Return those `laws` whose entry has words of `text`: the most matches first, and a name's counting double."""
    words = split_words(text)

    def count_matches(law: NamedLaw) -> int:
        names = split_words(" ".join((law.name, *law.aliases)))
        meanings = (parameter.meaning for parameter in law.parameters.values())
        terms = split_words(" ".join((law.field, *list_keywords(law), *meanings, *law.parameters, *law.derived)))
        return sum(2 * has_any_word([word], names) or has_any_word([word], terms) for word in words)

    counts = [(count, law) for law in laws if (count := count_matches(law))]
    return [law for _, law in sorted(counts, key=lambda pair: (-pair[0], -USAGE_WEIGHTS[pair[1].usage]))]


def list_keywords(law: NamedLaw) -> list[str]:
    """Return the keywords of all variables of `law`."""
    return [keyword for variable in law.variables.values() for keyword in variable.keywords]


def split_words(text: str) -> set[str]:
    """Return the lower-case words of `text`, split also at underscores, digits and capitals."""
    return {word.lower() for word in _WORD.findall(text)}


def has_any_word(keywords: Iterable[str], words: set[str]) -> bool:
    """Return True if one of `keywords` is among `words`, or either is an abbreviation of the other."""
    return any(
        keyword == word
        or (
            min(len(keyword), len(word)) >= MIN_PREFIX_LENGTH and (keyword.startswith(word) or word.startswith(keyword))
        )
        for keyword in keywords
        for word in words
    )


def _normalize_name(name: str) -> str:
    # Arithmetic is kept, so that an equation is never taken for a name.
    return re.sub(r"(?:'s|\u2019s)\b|[\s_'\u2019\u2013-]", "", name.casefold())


@cache
def _load_builtin_laws() -> tuple[NamedLaw, ...]:
    return tuple(law for path in sorted(_DIRECTORY.glob("catalogue/*.toml")) for law in _read_file(path))


def _read_file(path: Path) -> list[NamedLaw]:
    try:
        if path.stat().st_size > MAX_FILE_BYTES:
            raise InputError(f"The file of laws {path} is larger than {MAX_FILE_BYTES:,} bytes.")
        entries = rtoml.loads(path.read_text(encoding="utf-8-sig"))
    except (OSError, UnicodeDecodeError, rtoml.TomlParsingError) as error:
        raise InputError(f"Cannot read the file of laws {path} as TOML in UTF-8: {error}") from None
    field, laws = entries.pop("field", path.stem), []
    for name, fields in entries.items():
        if not isinstance(fields, dict):
            raise InputError(f"In {path}, {name!r} must stand under a law's heading, such as [my-law].")
        try:
            laws.append(NamedLaw.model_validate({"name": name, "field": field} | fields))
        except ValidationError as error:
            first_error = error.errors()[0]
            key = ".".join(map(str, (name, *first_error["loc"])))
            raise InputError(f"In {path}, {key} is invalid. {first_error['msg']}.") from None
    return laws


def _read_user_file(path: Path) -> list[NamedLaw]:
    """Also parse each formula, which the tests do for the built-in laws."""
    laws = _read_file(path)
    for law in laws:
        try:
            check_law(law)
        except InputError as error:
            raise InputError(f"In {path}, {law.name} is invalid. {error}") from None
    return laws


def check_law(law: NamedLaw) -> None:
    """Raise InputError unless the expressions of `law` parse and use just the symbols that it declares."""
    from lawsmith.tools.equation import parse  # listing laws should not wait for numba

    template = parse(law.expression, law.inputs)
    if differing := {*template.constants, *template.used_variables} ^ {*law.parameters, *law.inputs}:
        raise InputError(
            f"{min(differing)!r} must be both used in the formula and declared as a variable or parameter."
        )
    dimension_symbols = [*law.variables, *law.parameters, *law.constants, *(["t"] if law.state else [])]
    for parameter in law.parameters.values():
        if unknown := set(list_symbols(parameter.dimension or "")) - set(dimension_symbols):
            raise InputError(f"The dimension {parameter.dimension!r} uses the undeclared symbol {min(unknown)!r}.")
        if parameter.exceeds is not None and parameter.exceeds not in law.parameters:
            raise InputError(f"exceeds must name a parameter, got {parameter.exceeds!r}.")
    for name, expression in law.derived.items():
        if unknown_names := parse(expression, list(law.parameters)).constants:
            raise InputError(f"The derived quantity {name!r} uses {unknown_names[0]!r}, which is no parameter.")
    for variable in law.variables.values():
        if variable.quantity is not None and variable.quantity not in load_quantities():
            raise InputError(f"There is no quantity {variable.quantity!r}. They are: {', '.join(load_quantities())}.")
