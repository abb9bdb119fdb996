"""Format an equation's text as MathML or LaTeX, with the same order of terms and the same digits.

The MathML is a tree of lists and not a string, so that a page can build it without parsing a column's name as HTML.
"""

import ast
import re
import unicodedata
from typing import Any, TypeAlias

from lawsmith.tools.equation.export.text import MIN_SCIENTIFIC_NOTATION
from lawsmith.tools.equation.operators import OPERATORS
from lawsmith.tools.equation.syntax import parse_expression

MathElement: TypeAlias = list[Any]  # a tag followed by its children, which are elements or text

_MINUS = "\N{MINUS SIGN}"
_TIMES = "\N{MULTIPLICATION SIGN}"
_ADDITIVE_SIGNS: dict[type[ast.AST], str] = {ast.Add: "+", ast.Sub: _MINUS, ast.USub: _MINUS}
_FUNCTION_NAMES = {operator.name: operator.typeset_name or operator.name for operator in OPERATORS.values()}
GREEK_LETTERS = {
    change_case(name): unicodedata.lookup(f"GREEK {case_name} LETTER {name.replace('lambda', 'lamda')}")
    for name in """alpha beta gamma delta epsilon zeta eta theta iota kappa lambda mu nu xi omicron pi rho sigma tau
        upsilon phi chi psi omega""".split()  # noqa: SIM905
    for change_case, case_name in [(str.lower, "SMALL"), (str.capitalize, "CAPITAL")]
}
# TeX has no command for a Greek letter that looks like a Latin one.
_LATIN_LOOKALIKES = {"Alpha": "A", "Beta": "B", "Epsilon": "E", "Zeta": "Z", "Eta": "H", "Iota": "I", "Kappa": "K"}
_LATIN_LOOKALIKES |= {"Mu": "M", "Nu": "N", "Omicron": "O", "Rho": "P", "Tau": "T", "Chi": "X", "omicron": "o"}
_TEX_CHARACTERS = str.maketrans(
    {letter: _LATIN_LOOKALIKES.get(name, f"{{\\{name}}}") for name, letter in GREEK_LETTERS.items()}
    | {_MINUS: "-", _TIMES: r"\times", "_": r"\_", "ς": r"{\varsigma}", "ħ": r"{\hbar}"}
)


def format_mathml(text: str, target: str | None = None, rate: str | None = None, order: int = 1) -> MathElement:
    """Return an equation as a MathML tree.

    Args:
        text: the output of `Equation.text`.
        target: the name on the left side. By default there is no left side.
        rate: if given, the left side is the derivative of `target` with respect to this name.
        order: of that derivative.
    """
    right_side = _build_element(parse_expression(text))
    if target is None:
        return ["math", right_side]
    left_side = _build_name(target)
    if rate is not None:
        sign: MathElement = ["mtext", "d"]
        raised_sign, raised_rate = (
            element if order == 1 else ["msup", element, ["mn", str(order)]] for element in (sign, _build_name(rate))
        )
        left_side = ["mfrac", ["mrow", raised_sign, left_side], ["mrow", sign, raised_rate]]
    return ["math", left_side, ["mo", "="], right_side]


def format_latex(text: str, target: str | None = None, rate: str | None = None, order: int = 1) -> str:
    """Return LaTeX for math mode that needs no package. `text`, `target`, `rate`, `order`: see `format_mathml`."""
    return _convert_to_tex(format_mathml(text, target, rate, order))


def _build_element(node: ast.expr) -> MathElement:
    match node:
        case ast.Name(name):
            return _build_name(name)
        case ast.UnaryOp(sign, operand):
            return ["mrow", ["mo", _ADDITIVE_SIGNS[type(sign)]], _build_factor(operand)]
        case ast.BinOp(numerator, ast.Div(), denominator):
            return ["mfrac", _build_element(numerator), _build_element(denominator)]
        case ast.BinOp(left, ast.Mult(), right):
            return ["mrow", _build_factor(left), ["mspace"], _build_factor(right)]
        case ast.BinOp(ast.Name() as base, ast.Pow(), exponent):
            return ["msup", _build_element(base), _build_exponent(exponent)]
        case ast.BinOp(base, ast.Pow(), exponent):
            return ["msup", _build_fenced_list([base]), _build_exponent(exponent)]
        case ast.BinOp(left, sign, right):
            return ["mrow", _build_element(left), ["mo", _ADDITIVE_SIGNS[type(sign)]], _build_element(right)]
        case ast.Call(ast.Name("sqrt"), [argument]):
            return ["msqrt", _build_element(argument)]
        case ast.Call(ast.Name("cbrt"), [argument]):
            return ["mroot", _build_element(argument), ["mn", "3"]]
        case ast.Call(ast.Name("abs"), arguments):
            return _build_fenced_list(arguments, "||")
        case ast.Call(ast.Name("j0" | "j1" as function), arguments):
            return ["mrow", _build_name(function.upper()), _build_fenced_list(arguments)]
        case ast.Compare(left, [comparison], [right]):
            relation = "<" if isinstance(comparison, ast.Lt) else ">"
            return ["mrow", _build_element(left), ["mo", relation], _build_element(right)]
        case ast.Call(ast.Name(function), arguments):
            return ["mrow", ["mi", _FUNCTION_NAMES.get(function, function)], _build_fenced_list(arguments)]
    return _build_number(ast.unparse(node))


def _build_factor(node: ast.expr) -> MathElement:
    is_sum = isinstance(node, ast.BinOp) and type(node.op) in _ADDITIVE_SIGNS
    return _build_fenced_list([node]) if is_sum else _build_element(node)


def _build_exponent(node: ast.expr) -> MathElement:
    """A numeric fraction stays on one line, since a stacked one is too small to read in a superscript."""
    match node:
        case ast.BinOp(ast.Constant() as numerator, ast.Div(), ast.Constant() as denominator):
            return ["mn", f"{ast.unparse(numerator)}/{ast.unparse(denominator)}"]
    return _build_element(node)


def _build_fenced_list(nodes: list[ast.expr], fences: str = "()") -> MathElement:
    children = [child for node in nodes for child in (["mo", ","], _build_element(node))][1:]
    return ["mrow", ["mo", fences[0]], *children, ["mo", fences[1]]]


def _build_name(name: str) -> MathElement:
    """The part after an underscore, or any trailing digits, become a subscript."""
    stem, _, subscript = name.strip("_").partition("_")
    if not subscript and (letters := stem.rstrip("0123456789")):
        stem, subscript = letters, stem.removeprefix(letters)
    base: MathElement = ["mi", GREEK_LETTERS.get(stem, stem or name)]
    return ["msub", base, ["mtext", GREEK_LETTERS.get(subscript, subscript)]] if subscript else base


def _build_number(text: str) -> MathElement:
    if float(text) >= MIN_SCIENTIFIC_NOTATION and "e" not in text:  # `ast.unparse` writes 3e+08 in full
        text = f"{float(text):.{max(len(text.replace('.', '').rstrip('0')) - 1, 0)}e}"
    mantissa, _, exponent = text.partition("e")
    if not exponent:
        return ["mn", mantissa]
    power_of_ten: MathElement = ["msup", ["mn", "10"], ["mn", str(int(exponent)).replace("-", _MINUS)]]
    return ["mrow", ["mn", mantissa], ["mo", _TIMES], power_of_ten]


def _convert_to_tex(element: MathElement) -> str:
    match element:
        case ["mi", str(word)] if len(word) > 1:
            return rf"\mathrm{{{_escape_tex(word)}}}"
        case ["mtext", str(word)]:
            return rf"\mathrm{{{_escape_tex(word)}}}"
        case [_, str(word)]:
            return _escape_tex(word)
        case ["mspace"]:
            return r"\,"
        case ["mfrac", numerator, denominator]:
            return rf"\frac{{{_convert_to_tex(numerator)}}}{{{_convert_to_tex(denominator)}}}"
        case ["msup" | "msub" as tag, base, script]:
            return f"{_convert_to_tex(base)}{'^' if tag == 'msup' else '_'}{{{_convert_to_tex(script)}}}"
        case ["msqrt", radicand]:
            return rf"\sqrt{{{_convert_to_tex(radicand)}}}"
        case ["mroot", radicand, degree]:
            return rf"\sqrt[{_convert_to_tex(degree)}]{{{_convert_to_tex(radicand)}}}"
        case ["mrow", ["mo", "(" | "|" as opening], *children, ["mo", closing]]:
            return rf"\left{opening}{_convert_to_tex(['mrow', *children])}\right{closing}"
    return " ".join(map(_convert_to_tex, element[1:]))


def _escape_tex(word: str) -> str:
    """Math mode rejects accented letters, so they are set in text mode."""
    return re.sub(r"[^\x00-\x7f]+", r"\\textrm{\g<0>}", word.translate(_TEX_CHARACTERS))
