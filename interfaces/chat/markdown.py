"""An LLM's Markdown and LaTeX as a tree of elements for the page, or as rich text for the terminal.

An element is a list of its tag and its children. It has no attributes, so it can neither load nor link to anything.
"""

import html
import re
from functools import cache, lru_cache
from typing import Any
from xml.etree.ElementTree import Element

from latex2mathml.converter import convert_to_element
from markdown_it import MarkdownIt
from markdown_it.rules_inline import StateInline
from markdown_it.tree import SyntaxTreeNode
from mdit_py_plugins.dollarmath import dollarmath_plugin
from rich.markdown import Markdown

_BRACKET_MATH = re.compile(r"\\\((.+?)\\\)|\\\[(.+?)\\\]", re.DOTALL)
_MULTIPLICATION = re.compile(r"(?<=[\w)])\*\*?(?=[\w(-])")  # CommonMark would read a*x*b as emphasis
_SINGLE_OPERAND = re.compile(r"[\d.]+|\w")


@lru_cache(maxsize=256)  # the whole conversation is sent again at every change
def render_markdown(text: str) -> list[Any]:
    """Return the elements of the Markdown `text`."""
    return _convert_node(SyntaxTreeNode(_create_parser().parse(text)))


def render_terminal_markdown(text: str) -> Markdown:
    """Return the Markdown `text` for a console, with each formula written on one line."""
    markdown = Markdown("", hyperlinks=False)
    markdown.parsed = _create_parser().parse(text)
    for token in (child for block in markdown.parsed for child in block.children or [block]):
        if token.type.startswith("math_"):
            token.type, token.tag = "code_block" if token.block else "code_inline", "code"
            token.content = _format_math(_convert_latex(token.content)).strip()
        elif token.type == "softbreak":
            token.type = "hardbreak"
        token.content = "".join(filter(lambda character: character.isprintable() or character in "\n\t", token.content))
    return markdown


@cache
def _create_parser() -> MarkdownIt:
    parser = MarkdownIt("commonmark", {"html": False}).enable("table")
    parser.disable(["link", "image", "autolink", "reference"])
    parser.use(dollarmath_plugin, allow_labels=False, allow_space=False, allow_digits=False, double_inline=True)
    parser.inline.ruler.before("escape", "bracket_math", _parse_bracket_math)
    parser.inline.ruler.before("emphasis", "multiplication", _parse_multiplication)
    return parser


def _parse_bracket_math(state: StateInline, silent: bool) -> bool:
    if not (match := _BRACKET_MATH.match(state.src, state.pos, state.posMax)):
        return False
    if not silent:
        state.push("math_inline", "math", 0).content = match[1] or match[2]
    state.pos = match.end()
    return True


def _parse_multiplication(state: StateInline, silent: bool) -> bool:
    if not (match := _MULTIPLICATION.match(state.src, state.pos, state.posMax)):
        return False
    if not silent:
        state.pending += match[0]
    state.pos = match.end()
    return True


def _convert_node(node: SyntaxTreeNode) -> list[Any]:
    """Return the elements and texts that `node` becomes."""
    children = [element for child in node.children for element in _convert_node(child)]
    match node.type:
        case "root" | "inline":
            return children
        case "text":
            return [node.content]
        case "softbreak":
            return [["br"]]
        case "code_inline":
            return [["code", node.content]]
        case "fence" | "code_block":
            return [["pre", node.content]]
        case "math_block":
            return [["p", _convert_latex(node.content)]]
        case "math_inline" | "math_inline_double":
            return [_convert_latex(node.content)]
    return children if node.hidden else [[node.tag, *children]]


def _convert_latex(latex: str) -> list[Any]:
    try:
        return _convert_mathml(convert_to_element(latex.strip()))
    except Exception:  # the converter's errors have no common base class
        return ["code", latex]


def _convert_mathml(element: Element) -> list[Any]:
    text = [html.unescape(element.text)] if element.text else []
    return [element.tag, *text, *map(_convert_mathml, element)]


def _format_math(element: list[Any] | str) -> str:
    """Return the MathML `element` as text, with the brackets that its layout implied."""
    if isinstance(element, str):
        return element
    tag, parts = element[0], list(map(_format_math, element[1:]))
    operands = [part if _SINGLE_OPERAND.fullmatch(part) else f"({part})" for part in parts]
    match tag, operands:
        case "mfrac", [numerator, denominator]:
            return f"({numerator}/{denominator})"
        case "msup", [_, exponent]:
            return f"{parts[0]}^{exponent} "
        case "msub", [_, _]:
            return f"{parts[0]}_{parts[1]} "
        case "msubsup", [_, _, exponent]:
            return f"{parts[0]}_{parts[1]}^{exponent} "
        case "msqrt", _:
            return f"sqrt({''.join(parts).strip()})"
        case "mroot", [radicand, degree]:
            return f"{radicand}^(1/{degree}) "
        case "mo", _ if parts in (["="], ["+"], ["\N{MINUS SIGN}"], ["\N{ALMOST EQUAL TO}"]):
            return f" {parts[0]} "
    return re.sub(r" +([ )])", r"\1", "".join(parts)).strip()
