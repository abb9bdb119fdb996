"""Parse the text of a unit, as scientists write it, into exponents of pint's unit names. pint is not imported."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Callable, Mapping
from fractions import Fraction
from typing import TypeAlias

from lawsmith.tools.data.unit_symbols import UNIT_SYMBOLS, UNIT_WORDS

UnitExponents: TypeAlias = Mapping[str, float]  # keyed by pint's unit names, or by its dimension names

MAX_UNIT_LENGTH = 60  # characters
MAX_EXPONENT = 9

_SUPERSCRIPT = re.compile("[⁺⁻]?[⁰¹²³⁴⁵⁶⁷⁸⁹]+")
_CHARACTER_MAP = str.maketrans(
    {"\N{MINUS SIGN}": "-", "\N{EN DASH}": "-", "º": "°", "˚": "°", "\N{GREEK SMALL LETTER MU}": "u", "\xb5": "u"}
    | dict.fromkeys("·⋅∙•\N{MULTIPLICATION SIGN}", " ")
    | {"{": "(", "}": ")", "\N{INCREMENT}": "Δ"}
)
_DEGREE = r"(?:°|\bo(?=[CF]\b)|(?<![a-z_])(?i:deg(?:rees?)?)\.?)[ _]*"

# Applied in order, before tokenisation.
_REWRITES = (
    (r"\bdelta_(?:degree_|deg)(?:(C)(?:elsius)?|(F)(?:ahrenheit)?)\b", r"Δ°\1\2"),
    (rf"(?:{_DEGREE})?(?i:\b|(?<=[_°]))(?i:celsius|centigrade)\b", "°C"),
    (rf"(?:{_DEGREE})?(?i:\b|(?<=[_°]))(?i:fahrenheit)\b", "°F"),
    (rf"{_DEGREE}(?:K|(?i:kelvin))\b", " K"),
    (rf"{_DEGREE}[Cc]\b", " degC"),
    (rf"{_DEGREE}[Ff]\b", " degF"),
    (rf"{_DEGREE}R\b", " degR"),
    (r"Δ\s*deg", "delta_deg"),
    (r"\b(mm|cm|in) (Hg|H2O)\b", r"\1\2"),
    (r"\bper\b", "/"),
    (r"\*\*", "^"),
    (r"(?<=[^\W_])[.-](?=[^\W\d_]| deg)", " "),  # Pa.s, N-m
    (r"\bK(?=(?:g|m|Pa|pa|J|Hz|W|N|V|Ω|[Oo]hms?|cal|eV|Da)\b(?! ?\^? ?\(?-))", "k"),  # KPa; but KW-1 is K/W
    (r"(?<=[Wm])\s*/\s*(?:mK|\(mK\))$", "/(m K)"),  # thermal conductivity and expansion
    (r"\b(k?g)/ms$", r"\1/(m s)"),  # viscosity
    (r"\bms(?= ?\^? ?\(?-[2-9])", "m s"),  # acceleration
    (r"\bkmh$", "km/h"),
)

# Per millisecond or m/s; per millikelvin or per metre kelvin; normal cubic metres or newton cubic metres.
_AMBIGUOUS = re.compile(r"\bm[sK] ?\^? ?\(?-1|/.*\bmK\b|\bNm\^?3")

_WORD = re.compile(r"%|°|[^\W\d](?:[^\W\d]|(?<=H)2(?=O))*")
_NUMBER = r"[-+]?\d+(?:\.\d+)?"
_EXPLICIT_EXPONENT = re.compile(rf"\s*\^\s*(?:({_NUMBER})|\(({_NUMBER}|-?\d+/[1-9]\d*)\))")
_BARE_EXPONENT = re.compile(r"( ?-[1-9]|[2-9])(?![\d.])")
# `cm3` is a volume, but `N2` is nitrogen and `V2` is a name.
_TAKES_BARE_POSITIVE_EXPONENT = re.compile(r".*(?:meter|second|mole|kilogram|inch|foot|mile|angstrom|liter)")

# Two symbols without a separator. In general they need an exponent (`gcm-3`), since `kgs` and `mols` are plurals.
_FIRST_OF_PRODUCT = re.compile(r"[Mkcdmun]?(?:N|J|W|V|A|Pa|Ω|[Oo]hm|S|g|mol|m|cal|eV|K|L)")
_SECOND_OF_PRODUCT = ("m", "cm", "mm", "dm", "km", "s", "min", "h", "K", "g", "kg", "mol", "L", "l", "mL", "ml", "W")
_PRODUCT_WITHOUT_EXPONENT = re.compile(r"[GMkmu]?(?:N[cm]?m|Ns|Js|eVs|Wh|Ah|Pas|(?:Ω|[Oo]hm)c?m)|kgm|(?:k?g|k?mol|cm)K")

# After a slash, `*` continues the denominator only with these, as in J/mol*K. In m/s*kg it could mean either.
_TRAILING_DIVISORS = ("kelvin", "degree_Celsius", "degree_Fahrenheit", "second", "minute", "hour", "day", "mole")


class _UnitSyntaxError(ValueError):
    """The text is not a unit, or has more than one interpretation."""


def parse_unit_exponents(
    text: str, lookup_other_word: Callable[[str], str | None] = lambda word: None
) -> UnitExponents | None:
    """Return the exponent of each unit in `text`, or None if it is unknown or ambiguous.

    Everything after a slash is in the denominator, so `J/mol K` is J/(mol K).

    Args:
        text: a unit such as `kg m-3`, `W/mK` or `m/s^2`; `1` is a pure number.
        lookup_other_word: returns the unit name for a word that is not in the curated vocabulary, or None.
    """
    text = normalise_unit_text(text)
    if len(text) > MAX_UNIT_LENGTH or _AMBIGUOUS.search(text):
        return None
    parser = _UnitParser(text, lookup_other_word)
    try:
        exponents = parser.parse_quotient()
    except _UnitSyntaxError:
        return None
    if parser.remaining or any(abs(exponent) > MAX_EXPONENT for exponent in exponents.values()):
        return None
    return exponents


def normalise_unit_text(text: str) -> str:
    """Return `text` with one spelling for exponents, products, the micro prefix and temperature scales."""
    text = _SUPERSCRIPT.sub(lambda match: f"^{match[0]}", text.strip()).translate(_CHARACTER_MAP)
    text = unicodedata.normalize("NFKC", text).translate(_CHARACTER_MAP)
    for pattern, replacement in _REWRITES:
        text = re.sub(pattern, replacement, text)
    return text.strip()


def multiply_units(*factors: tuple[UnitExponents, float]) -> UnitExponents:
    """Return the product of `factors`, each a unit and the power to which it is raised."""
    product: dict[str, float] = defaultdict(float)
    for exponents, power in factors:
        for name, exponent in exponents.items():
            product[name] += exponent * power
    return {name: exponent for name, exponent in product.items() if abs(exponent) > 1e-9}


class _UnitParser:
    """A recursive-descent parser. `remaining` is the text that has not been consumed."""

    def __init__(self, text: str, lookup_other_word: Callable[[str], str | None]) -> None:
        self.remaining = text
        self.lookup_other_word = lookup_other_word

    def parse_quotient(self) -> UnitExponents:
        factors = [] if self._try_consume(r"1(?=\s*(?:[/)]|$))|(?=/)") else [(self._parse_factor(), 1.0)]
        sign = 1.0
        while self.remaining.strip() and not self.remaining.lstrip().startswith(")"):
            separator = self._consume(r"\s*([*/]?)\s*")[1]
            sign = -1.0 if separator == "/" else sign
            factor = self._parse_factor()
            if sign < 0 and separator != "/" and any(exponent < 0 for exponent in factor.values()):
                raise _UnitSyntaxError  # J/mol K-1
            if sign < 0 and separator == "*" and not factor.keys() <= set(_TRAILING_DIVISORS):
                raise _UnitSyntaxError
            factors.append((factor, sign))
        return multiply_units(*factors)

    def _parse_factor(self) -> UnitExponents:
        if self._try_consume(r"\(\s*"):
            inner = self.parse_quotient()
            self._consume(r"\s*\)")
            return multiply_units((inner, self._parse_explicit_exponent() or 1.0))
        word = self._consume(_WORD)[0]
        exponent = self._parse_explicit_exponent()
        bare_exponent = None if exponent else self._try_consume(_BARE_EXPONENT)
        exponent = float(bare_exponent[0]) if bare_exponent else exponent
        *leading_names, name = self._lookup_word(word, has_exponent=exponent is not None)
        if bare_exponent and bare_exponent[0].isdigit() and not _TAKES_BARE_POSITIVE_EXPONENT.fullmatch(name):
            raise _UnitSyntaxError
        return multiply_units((dict.fromkeys(leading_names, 1.0), 1.0), ({name: 1.0}, exponent or 1.0))

    def _parse_explicit_exponent(self) -> float | None:
        if not (match := self._try_consume(_EXPLICIT_EXPONENT)):
            return None
        if not (exponent := float(Fraction(match[1] or match[2]))):
            raise _UnitSyntaxError
        return exponent

    def _lookup_word(self, word: str, has_exponent: bool) -> list[str]:
        """Return the name of the unit `word`, or the names of the two units of which it is the product."""
        if name := UNIT_SYMBOLS.get(word) or UNIT_WORDS.get(word.lower()):
            return [name]
        if has_exponent or _PRODUCT_WITHOUT_EXPONENT.fullmatch(word):
            splits = [(word.removesuffix(second), second) for second in _SECOND_OF_PRODUCT if word.endswith(second)]
            splits = [pair for pair in splits if pair[0] in UNIT_SYMBOLS and _FIRST_OF_PRODUCT.fullmatch(pair[0])]
            if len(splits) == 1:
                return [UNIT_SYMBOLS[symbol] for symbol in splits[0]]
        if name := self.lookup_other_word(word):
            return [name]
        raise _UnitSyntaxError

    def _try_consume(self, pattern: str | re.Pattern[str]) -> re.Match[str] | None:
        if match := re.match(pattern, self.remaining):
            self.remaining = self.remaining[match.end() :]
        return match

    def _consume(self, pattern: str | re.Pattern[str]) -> re.Match[str]:
        if not (match := self._try_consume(pattern)):
            raise _UnitSyntaxError
        return match
