"""Parse a template with placeholders, such as a*exp(-b*t) + f(x)."""

import ast
import re
from contextlib import suppress

from lawsmith.tools.constraints.checks import MAX_PATTERN_NODES, MAX_PLACEHOLDERS
from lawsmith.tools.constraints.spec import ConstraintSpec
from lawsmith.tools.constraints.symbol_table import SymbolTable
from lawsmith.tools.constraints.template import PlaceholderTemplate
from lawsmith.tools.equation.parser import MAX_CHARACTERS, OPTIONAL_FUNCTION_NAMES, normalise_source
from lawsmith.tools.equation.syntax import parse_source
from lawsmith.tools.equation.user_functions import expand_user_functions
from lawsmith.tools.errors import InputError
from lawsmith.tools.fitting.fit import validate_values_and_bounds

PLACEHOLDER_NAME = re.compile(r"[^\W\d](\d*|_\w+)")  # a longer name is more likely a misspelled function


def parse_template(spec: ConstraintSpec, symbols: SymbolTable) -> PlaceholderTemplate | None:
    """Return the template of `spec` over the searched inputs, or None if it has none.

    A placeholder's argument that is an expression is added to `symbols` as a derived column.
    """
    if spec.template is None:
        if spec.start or spec.bounds:
            raise InputError(
                "Starts and bounds are for the constants of a template. Give one, such as a*exp(-b*t) + f(x)."
            )
        return None
    text, extractor = expand_user_functions(spec.template, symbols.functions), _PlaceholderExtractor(symbols)
    with suppress(SyntaxError, RecursionError, MemoryError):  # the equation parser reports these below
        if len(text) <= MAX_CHARACTERS and "\0" not in text:
            text = ast.unparse(extractor.visit(parse_source(normalise_source(text))))
    written = symbols.namespace.parse_equation(
        text,
        declared_constants=[*extractor.placeholders, *spec.start, *spec.bounds],
        other_used_columns=[
            column
            for inputs in extractor.placeholders.values()
            for name in inputs
            for column in symbols.expressions[name].used_variables
        ],
    )
    symbols.note_unconverted_columns("the template", written)
    equation = symbols.translate_for_search(written)
    placeholders = {name: inputs for name, inputs in extractor.placeholders.items() if name in equation.constants}
    if not placeholders:
        raise InputError(
            f"The template {spec.template!r} has no placeholder to search in. Add one, such as "
            f"f({symbols.problem.variables[0]}), or fit its constants with `lawsmith fit`."
        )
    if clashing := extractor.other_names & placeholders.keys():
        raise InputError(f"{min(clashing)} is both a placeholder and a constant of the template. Rename one of them.")
    template = PlaceholderTemplate(equation, placeholders, dict(spec.start), dict(spec.bounds))
    if len(placeholders) > MAX_PLACEHOLDERS or len(template.pattern.tape) > MAX_PATTERN_NODES:
        raise InputError(
            f"The template is too large: it may have {MAX_PATTERN_NODES} nodes and {MAX_PLACEHOLDERS} placeholders."
        )
    validate_values_and_bounds(template.constants, template.start, template.bounds)
    return template


class _PlaceholderExtractor(ast.NodeTransformer):
    """Replaces each call of a placeholder by its name, and records the inputs that it may use."""

    def __init__(self, symbols: SymbolTable) -> None:
        self.symbols = symbols
        self.placeholders: dict[str, tuple[str, ...]] = {}
        self.other_names: set[str] = set()

    def visit_Name(self, node: ast.Name) -> ast.Name:
        if isinstance(node.ctx, ast.Load):
            self.other_names.add(node.id)
        return node

    def visit_Call(self, node: ast.Call) -> ast.AST:
        if not isinstance(node.func, ast.Name) or not PLACEHOLDER_NAME.fullmatch(name := node.func.id) or node.keywords:
            return self.generic_visit(node)
        if name in OPTIONAL_FUNCTION_NAMES:  # j0 and j1
            return self.generic_visit(node)
        if self.symbols.namespace.resolve_name(name):
            raise InputError(
                f"The placeholder {name}() has the name of a column or a constant. For a product, write {name}*(...)."
            )
        if name in self.placeholders:
            raise InputError(f"The placeholder {name} occurs twice in the template. Give each one a different name.")
        if not node.args:
            raise InputError(
                f"List the inputs that the placeholder may use, as in {name}({self.symbols.problem.variables[0]})."
            )
        inputs = (searched for argument in node.args for searched in self._resolve_argument(ast.unparse(argument)))
        self.placeholders[name] = tuple(inputs)
        return ast.Name(name)

    def _resolve_argument(self, text: str) -> list[str]:
        symbols = self.symbols
        if not text.isidentifier():
            name = symbols.make_unused_name("u")
            symbols.add_derived_column(name, text)
        elif (name := symbols.namespace.resolve_name(text) or "") not in symbols.expressions:
            raise InputError(f"A placeholder cannot use {text!r}. The inputs are {', '.join(symbols.expressions)}.")
        return symbols.get_searched_names(name)
