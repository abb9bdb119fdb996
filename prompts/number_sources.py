"""Finds the numbers in an LLM's answer that it was never given."""

import re
from collections.abc import Iterable
from decimal import Decimal

# Excludes the digits of a name (x2, result-12) and of an exponent. A comma joins only groups of three digits.
_STANDALONE_NUMBER = re.compile(r"(?<![\w.^{])(?<![\w^{]-)(?:\d{1,3}(?:,\d{3})+(?!\d)|\d+)(?:\.\d+)?")
_ANY_NUMBER = re.compile(r"\d+(?:\.\d+)?")


def find_unsourced_numbers(answer: str, sources: Iterable[str]) -> list[str]:
    """Return the numbers in `answer` that are in none of `sources`.

    Only significant digits are compared, so a number may be rounded, or scaled by a power of ten.
    """
    source_text = " ".join(sources)
    source_numbers = [*_STANDALONE_NUMBER.findall(source_text), *_ANY_NUMBER.findall(source_text)]
    source_digits = set(map(_get_significant_digits, source_numbers)) - {""}

    def has_source(digits: str) -> bool:
        rounded = (f"{Decimal(f'0.{source}'):.{len(digits) - 1}e}".partition("e")[0] for source in source_digits)
        is_truncation = any(source.startswith(digits) for source in source_digits)
        return is_truncation or digits in map(_get_significant_digits, rounded)

    # A single digit is as likely to be a count or a power as a measurement.
    digits_by_number = {number: _get_significant_digits(number) for number in _STANDALONE_NUMBER.findall(answer)}
    return [number for number, digits in digits_by_number.items() if len(digits) > 1 and not has_source(digits)]


def _get_significant_digits(number: str) -> str:
    return re.sub(r"\D", "", number).strip("0")
