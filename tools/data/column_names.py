"""Conversion of headers to names that are valid in an equation, and extraction of their units."""

import keyword
import re
import unicodedata
from collections.abc import Collection, Container, Sequence

from lawsmith.tools.equation import FUNCTION_NAMES

# A short list, because pint would read the ratios E/kT and T/Tm as being in kilotesla and terametres.
_COMMON_UNIT = "[kcm\xb5\u03bcn]?(?:[msgVANWJΩlL]|Pa|Hz|mol|bar|eV)|[MG](?:[WΩ]|Pa|Hz|eV)|m?[TMK]|min|h|%|°.?"
_UNBRACKETED_UNIT = re.compile(rf"(\D[^/]*?)(/| in |, )((?:{_COMMON_UNIT})(?:[ /·].+)?)")
_CONVENTIONAL_PAIR = re.compile("T/K|t/s|[UE]/V|I/A|F/N|m/g|[xlLhdr]/m")  # any other pair of letters may be a ratio


def assign_column_names(headers: Sequence[str]) -> dict[str, str]:
    """Map each of `headers` to a unique Python identifier: `T (K)` to `T_K`, `lambda` to `lambda_`, `µ` to `μ`."""
    # A header that is already a valid name keeps it, whatever the other headers become.
    names = {header: header for header in headers if header == _to_identifier(header)}
    taken = set(names)
    for header in headers:
        if header in names:
            continue
        name = stem = _to_identifier(header)
        suffix = 1
        while name in taken:
            suffix += 1
            name = f"{stem.rstrip('_')}_{suffix}"
        names[header] = name
        taken.add(name)
    return {header: names[header] for header in headers}


def make_unique_name(name: str, taken: Container[str]) -> str:
    """Return `name` with as many underscores appended as it needs not to be in `taken`."""
    while name in taken:
        name += "_"
    return name


def get_short_name(header: str) -> str:
    """Return the name of `header` without its unit, which an equation may use too: `S` for `[S] (mM)`."""
    stem = split_unit(header)[0]
    return _to_identifier(stem if any(map(str.isalpha, stem)) else header)


def split_unit(header: str, argument_names: Collection[str] = ()) -> tuple[str, str]:
    """Split `T [K]`, `T (K)`, `T/K` or `T in K` into `T` and `K`. The unit is "" if there is none.

    Args:
        header: The header. A function call such as `log(x)` has no unit.
        argument_names: Columns that may be the argument of a function or a divisor, as p is in `V(p)`.
    """
    if match := re.fullmatch(r"(.+?)\s*\[(.*)\]", header) or re.fullmatch(r"(.+?)\s+\((.*)\)", header):
        return match[1], match[2].strip()
    match = _UNBRACKETED_UNIT.fullmatch(header)
    if match and match[3] not in argument_names and not _is_ratio(*match.groups()):
        return match[1].strip(), match[3]
    match = re.fullmatch(r"([^(]+)\((.*)\)", header) or re.fullmatch(r"([^/]+?) / (.+)", header)
    if not match or match[1].lower() in FUNCTION_NAMES or match[2] in ("x", "t", *argument_names):
        return header, ""
    return match[1], match[2].strip()


def extract_header_units(headers: Sequence[str]) -> dict[str, str]:
    """Return header -> unit, for those of `headers` that contain one."""
    # A column that has a unit is not an argument: in `t(s), s(m)` the first s is the second.
    unitless_headers = [header for header in headers if not split_unit(header)[1]]
    return {header: unit for header in headers if (unit := split_unit(header, unitless_headers)[1])}


def _is_ratio(numerator: str, separator: str, denominator: str) -> bool:
    """Return True for a header such as m/s, mg/L or counts/min."""
    if separator != "/" or _CONVENTIONAL_PAIR.fullmatch(f"{numerator}/{denominator}") or denominator.startswith("°"):
        return False
    is_unit = len(numerator) > 1 and re.fullmatch(f"{_COMMON_UNIT}|(?i:counts?)", numerator) is not None
    return is_unit or len(numerator + denominator) == 2


def _to_identifier(header: str) -> str:
    # Python normalises identifiers to NFKC, so a name in any other form would not match its own column.
    name = unicodedata.normalize("NFKC", header)
    if not name.isidentifier():
        cleaned = "".join(character if f"_{character}".isidentifier() else "_" for character in name)
        name = re.sub("_+", "_", cleaned).strip("_") or "x"
        name = name if name.isidentifier() else f"x{name}"
    return f"{name}_" if keyword.iskeyword(name) or name in FUNCTION_NAMES or name == "pi" else name
