"""Functions that the user defines by an expression, such as peak(u, w) = 1/(1 + (u/w)**2), expanded as macros."""

import ast
import copy
import itertools
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from lawsmith.tools.equation.equation import generate_unused_names
from lawsmith.tools.equation.parser import FUNCTION_NAMES, MAX_CHARACTERS, normalise_source
from lawsmith.tools.equation.syntax import parse_expression, parse_source
from lawsmith.tools.errors import InputError

MAX_EXPANDED_NODES = 5000  # functions that call one another can grow exponentially

_OPERATOR_NAMES: dict[type[ast.AST], str] = {ast.Add: "+", ast.Sub: "-", ast.Mult: "*", ast.Div: "/", ast.Pow: "pow"}


class UserFunction(NamedTuple):
    parameters: tuple[str, ...]
    body: ast.expr  # with calls of earlier functions expanded


def parse_user_functions(definitions: Mapping[str, str]) -> dict[str, UserFunction]:
    """Return the functions in `definitions`, which maps a signature to a body, by name. One may call earlier ones."""
    functions: dict[str, UserFunction] = {}
    for signature, body in definitions.items():
        try:
            call, tree = (parse_expression(normalise_source(text[:MAX_CHARACTERS])) for text in (signature, body))
            match call:
                case ast.Call(ast.Name(name), [_, *_] as arguments, []):
                    parameters = tuple(argument.id for argument in arguments if isinstance(argument, ast.Name))
                case _:
                    raise SyntaxError
            if len(set(parameters)) < len(arguments):
                raise SyntaxError
            if name in FUNCTION_NAMES or name in functions:
                raise InputError(f"The function {name} is already defined. Choose another name.")
            functions[name] = UserFunction(parameters, _expand_calls(tree, functions))
        except (SyntaxError, RecursionError, MemoryError):
            raise InputError(
                f"The function {signature} = {body} does not parse. Write it like peak(u,w)=1/(1 + (u/w)**2)."
            ) from None
    return functions


def expand_user_functions(text: str, functions: Mapping[str, UserFunction]) -> str:
    """Return `text` with each call of one of `functions` replaced by its body. The parser reports invalid text."""
    if not any(name in text for name in functions) or len(text) > MAX_CHARACTERS:
        return text
    try:
        return ast.unparse(_expand_calls(parse_source(normalise_source(text)), functions))
    except (SyntaxError, RecursionError, MemoryError):
        return text


def replace_by_operators(names: Sequence[str], functions: Mapping[str, UserFunction]) -> list[str]:
    """Return the allowed operators `names`, with each of `functions` replaced by the operators that its body uses."""
    operators = [name for name in names if name not in functions]
    restricts_arithmetic = not set(_OPERATOR_NAMES.values()).isdisjoint(set(operators) - {"pow"})
    for node in (node for name in names if name in functions for node in ast.walk(functions[name].body)):
        if isinstance(node, ast.Call) and isinstance(node.func, ast.Name):
            operators.append(node.func.id)
        elif type(node) in _OPERATOR_NAMES and (restricts_arithmetic or isinstance(node, ast.Pow)):
            operators.append(_OPERATOR_NAMES[type(node)])
    return operators


def list_calls(name: str, function: UserFunction, variables: Sequence[str]) -> list[str]:
    """Return a call of the `function` called `name` on each of `variables`, with constants for its other arguments."""
    constants = list(itertools.islice(generate_unused_names(variables, "k"), len(function.parameters)))
    if len(constants) == 1:
        return [f"{name}({constants[0]}*{variable})" for variable in variables]
    return [f"{name}({', '.join([variable, *constants[1:]])})" for variable in variables]


def _expand_calls(tree: Any, functions: Mapping[str, UserFunction]) -> Any:
    class CallExpander(ast.NodeTransformer):
        def visit_Call(self, node: ast.Call) -> Any:
            self.generic_visit(node)
            if not isinstance(node.func, ast.Name) or node.func.id not in functions:
                return node
            parameters, body = functions[node.func.id]
            if len(node.args) != len(parameters) or node.keywords:
                raise InputError(
                    f"{node.func.id}({', '.join(parameters)}) is called with {len(node.args)} argument(s)."
                )
            expanded = _NameReplacer(dict(zip(parameters, node.args, strict=True))).visit(copy.deepcopy(body))
            if sum(1 for _ in ast.walk(expanded)) > MAX_EXPANDED_NODES:
                raise InputError(f"The call of {node.func.id} is too large once it is expanded.")
            return expanded

    return CallExpander().visit(tree)


class _NameReplacer(ast.NodeTransformer):
    def __init__(self, replacements: Mapping[str, ast.expr]) -> None:
        self.replacements = replacements

    def visit_Name(self, node: ast.Name) -> ast.expr:
        return self.replacements.get(node.id, node)
