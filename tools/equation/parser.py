"""Parse text from a user or an LLM into an equation: an expression, or a `def equation(X, params)` function."""

import ast
import math
import re
import textwrap
from collections.abc import Callable, Sequence
from functools import partial
from typing import TypeAlias

from lawsmith.tools.equation.builder import (
    EquationError,
    ExpressionBuilder,
    make_size_error,
    make_undefined_error,
    rebuild_expression,
)
from lawsmith.tools.equation.equation import Equation, generate_unused_names
from lawsmith.tools.equation.operators import EXP, INPUT, LOG, NAMED, OPERATORS, VOIGT, WHERE
from lawsmith.tools.equation.syntax import fold_arithmetic, parse_source
from lawsmith.tools.equation.tape import Terms

MAX_CHARACTERS = 20_000
MAX_NESTING_DEPTH = 30  # SymPy and the exports recurse many times for each level
PARAMS_LENGTH = 10  # the value of len(params) in the paper's function form
MAX_PARAMS = 64
ALLOWED_MODULES = ("np", "numpy", "math")

_ONE = ExpressionBuilder.from_number(1)

_UNARY_FUNCTIONS: dict[str, Callable[[ExpressionBuilder], ExpressionBuilder]] = {
    **{
        name: partial(ExpressionBuilder.apply_function, kind=kind)
        for kind, operator in OPERATORS.items()
        if operator.bound is None and operator.arity == 1
        for name in (operator.name, operator.numpy, operator.scipy, operator.sympy)
        if name and isinstance(name, str)
    },
    "ln": lambda u: u.apply_function(LOG),
    "log10": lambda u: u.apply_function(LOG) / ExpressionBuilder.from_number(math.log(10)),
    "log2": lambda u: u.apply_function(LOG) / ExpressionBuilder.from_number(math.log(2)),
    "log1p": lambda u: (_ONE + u).apply_function(LOG),
    "expm1": lambda u: u.apply_function(EXP) - _ONE,
    "square": lambda u: u.raise_to_power(2.0),
}
_BINARY_FUNCTIONS: dict[str, Callable[[ExpressionBuilder, ExpressionBuilder], ExpressionBuilder]] = {
    **dict.fromkeys(("pow", "power"), ExpressionBuilder.__pow__),
    **dict.fromkeys(("min", "minimum", "Min"), ExpressionBuilder.take_minimum),
    **dict.fromkeys(("max", "maximum", "Max"), ExpressionBuilder.take_maximum),
}

# Only these names are reserved: a column may be called `power` or `gamma`.
FUNCTION_NAMES = frozenset(operator.name for operator in OPERATORS.values() if not operator.is_optional) | {
    "ln",
    "log10",
}
OPTIONAL_FUNCTION_NAMES = frozenset(operator.name for operator in OPERATORS.values() if operator.is_optional)

_PYTHON_OPERATORS = str.maketrans({"^": "**", "\u2212": "-", "\u00d7": "*", "·": "*", "÷": "/", "²": "**2", "³": "**3"})
_COMPARISONS: dict[type[ast.cmpop], Callable[[float, float], bool]] = {
    ast.Gt: float.__gt__,
    ast.GtE: float.__ge__,
    ast.Lt: float.__lt__,
    ast.LtE: float.__le__,
    ast.Eq: float.__eq__,
}

_Value: TypeAlias = ExpressionBuilder | tuple["_Value", ...]


def parse(text: str, variables: Sequence[str]) -> Equation:
    """Parse an equation without executing it.

    Args:
        text: an expression, assignments or a function. `e` raised to a variable power is Euler's number.
        variables: the names of the inputs. Any other name that is not a function or `pi` is a named constant.

    Raises:
        EquationError: if `text` is not arithmetic, is too large, or holds an undefined number.
    """
    if len(text) > MAX_CHARACTERS:
        raise EquationError(f"The equation is longer than {MAX_CHARACTERS} characters.", "size")
    interpreter = _Interpreter(variables)
    try:
        expression = interpreter.evaluate_module(parse_source(normalise_source(text)))
        equation = Equation.from_terms(expression.terms, variables, interpreter.constants)
        _check_canonical_terms(equation.terms)
    except EquationError:
        raise
    except (SyntaxError, ValueError) as error:
        raise EquationError(
            f"The equation {textwrap.shorten(text, 80)!r} does not parse: {getattr(error, 'msg', error)}. "
            "Write it like 'a*exp(-b*x) + c', with * for every product."
        ) from None
    except (RecursionError, MemoryError):
        raise make_size_error() from None
    except OverflowError:
        raise make_undefined_error() from None
    return equation


def normalise_source(text: str) -> str:
    """Return `text` as valid Python: with ASCII operators, `lambda` renamed and wrapped lines joined."""
    text = re.sub(r"\blambda\b", "lambda_", text.translate(_PYTHON_OPERATORS))
    text = re.sub(r"\bdef +[\w-]+", "def equation", text)
    text = re.sub(r"(?m)^([^#\n]*(?:[-+*/]|->))[ \t]*\r?\n", r"\1 ", text)  # a line that was wrapped after an operator
    return textwrap.dedent(text).strip()


def _check_canonical_terms(terms: Terms) -> None:
    if _measure_nesting_depth(terms) > MAX_NESTING_DEPTH:
        raise EquationError(f"The equation nests more than {MAX_NESTING_DEPTH} functions or brackets.", "size")
    # Rebuilding raises for log(x - x), which is undefined only after its terms have cancelled.
    rebuild_expression(terms, lambda factor: ExpressionBuilder.from_leaf(factor.kind, factor.index))


def _measure_nesting_depth(terms: Terms) -> int:
    arguments = (factor.argument for term in terms for factor in term.factors if factor.argument)
    return max((1 + _measure_nesting_depth(argument) for argument in arguments), default=0)


def _substitute_euler_number(module: ast.Module) -> None:
    """Replace `e` in `e**x`. In `e**2` it stays a constant, such as a charge or an eccentricity."""
    nodes = list(ast.walk(module))
    for node in nodes:
        match node:
            case ast.Name("e", ast.Store()) | ast.arg("e"):
                return
    for node in nodes:
        match node:
            case ast.BinOp(ast.Name("e"), ast.Pow(), exponent):
                if any(isinstance(descendant, ast.Name) for descendant in ast.walk(exponent)):
                    node.left = ast.Constant(math.e)


def _make_forbidden_error(node: ast.AST) -> EquationError:
    excerpt = textwrap.shorten(ast.unparse(node), 60)
    return EquationError(f"An equation holds arithmetic and assignments only, not {excerpt!r}.", "forbidden")


class _Interpreter:
    """Evaluates a small subset of Python symbolically, and collects the named constants that it meets."""

    def __init__(self, variables: Sequence[str]) -> None:
        self.variables = tuple(variables)
        self.inputs = tuple(ExpressionBuilder.from_leaf(INPUT, index) for index in range(len(variables)))
        self.constants: list[str] = []
        self.params_names: set[str] = {"params"} - set(variables)  # the name of the array of constants, if it has one
        self.scope: dict[str, _Value] = dict.fromkeys(("pi", "π"), ExpressionBuilder.from_number(math.pi))
        self.scope.update(zip(variables, self.inputs, strict=True))

    def evaluate_module(self, module: ast.Module) -> ExpressionBuilder:
        """Return the value of the last function, or else of the last statement; `y = ...` gives its right side."""
        for node in ast.walk(module):
            if isinstance(node, ast.Import) and all(alias.name in ALLOWED_MODULES for alias in node.names):
                continue
            if isinstance(node, ast.Import | ast.ImportFrom | ast.For | ast.While | ast.comprehension):
                raise _make_forbidden_error(node)
        if "e" not in self.variables:
            _substitute_euler_number(module)
        body = module.body
        functions = [statement for statement in body if isinstance(statement, ast.FunctionDef)]
        if functions:
            self._evaluate_block([statement for statement in body if not isinstance(statement, ast.FunctionDef)])
            self._bind_arguments(functions[-1])
            body = functions[-1].body
        elif body and isinstance(body[-1], ast.Expr | ast.Assign):
            body = [*body[:-1], ast.Return(body[-1].value)]
        result = self._evaluate_block(body)
        if result is None:
            raise EquationError("The equation is empty, or its function returns nothing.")
        return result

    def _bind_arguments(self, function: ast.FunctionDef) -> None:
        names = [argument.arg for argument in function.args.args]
        if "params" not in names and len(names) > 1 and (names[-2] == "X" or len(names) == len(self.variables) + 1):
            self.params_names = {names[-1]} - set(self.variables)
        names = [name for name in names if name not in self.params_names]
        if names == ["X"] and len(self.variables) > 1:
            self.scope.setdefault("X", self.inputs)
        elif len(names) == len(self.variables) and not any(name in self.scope for name in names):
            self.scope.update(zip(names, self.inputs, strict=True))
        elif unknown := [name for name in names if name not in self.scope]:
            raise EquationError(f"{unknown[0]!r} is not one of the variables: {', '.join(self.variables)}.", "unknown")

    def _evaluate_block(self, body: list[ast.stmt]) -> ExpressionBuilder | None:
        """Return the value of the first `return` statement that is reached, if any."""
        for statement in body:
            match statement:
                case ast.Return(ast.expr() as value):
                    return self._evaluate_expression(value)
                case ast.Assign([ast.Tuple(names) as target], ast.Name(name)) if name in self.params_names:
                    self._assign_value(target, self._get_params(range(len(names))))
                case ast.Assign([assignee], value) | ast.AnnAssign(assignee, _, ast.expr() as value):
                    self._assign_value(assignee, self._evaluate_value(value))
                case ast.AugAssign(ast.Name() as assignee, operation, value):
                    self._assign_value(assignee, self._evaluate_expression(ast.BinOp(assignee, operation, value)))
                case ast.If(ast.Compare(left, [test], [right]), then_body, else_body) if type(test) in _COMPARISONS:
                    is_true = _COMPARISONS[type(test)](self._evaluate_number(left), self._evaluate_number(right))
                    if (result := self._evaluate_block(then_body if is_true else else_body)) is not None:
                        return result
                case ast.Import() | ast.Pass() | ast.Expr(ast.Constant(str())):
                    pass
                case _:
                    raise _make_forbidden_error(statement)
        return None

    def _assign_value(self, target: ast.expr, value: _Value) -> None:
        if isinstance(target, ast.Name):
            self.scope[target.id] = value
        elif isinstance(target, ast.Tuple) and isinstance(value, tuple) and len(value) == len(target.elts):
            for element_target, element in zip(target.elts, value, strict=True):
                self._assign_value(element_target, element)
        else:
            raise _make_forbidden_error(target)

    def _register_constant(self, name: str) -> ExpressionBuilder:
        if name not in self.constants:
            self.constants.append(name)
        return ExpressionBuilder.from_leaf(NAMED, self.constants.index(name))

    def _get_params(self, indices: range) -> tuple[ExpressionBuilder, ...]:
        if indices.start < 0 or indices.stop > MAX_PARAMS:
            raise EquationError(f"Use params[0] to params[{MAX_PARAMS - 1}] only.", "size")
        names = zip(range(indices.stop), generate_unused_names(self.variables), strict=False)
        return tuple(self._register_constant(name) for index, name in names if index in indices)

    def _evaluate_number(self, node: ast.expr) -> float:
        value = self._evaluate_expression(node).value
        if value is None:
            raise EquationError(f"{ast.unparse(node)!r} must be a plain number here.", "forbidden")
        return value

    def _evaluate_expression(self, node: ast.expr) -> ExpressionBuilder:
        return fold_arithmetic(node, self._evaluate_operand)

    def _evaluate_operand(self, node: ast.expr) -> ExpressionBuilder:
        value = self._evaluate_atom(node)
        if isinstance(value, tuple):
            raise EquationError(f"{ast.unparse(node)!r} is several values where one is needed.")
        return value

    def _evaluate_value(self, node: ast.expr) -> _Value:
        """Return the value of an expression or of a tuple."""
        is_arithmetic = isinstance(node, ast.BinOp | ast.UnaryOp)
        return self._evaluate_expression(node) if is_arithmetic else self._evaluate_atom(node)

    def _evaluate_atom(self, node: ast.expr) -> _Value:
        match node:
            case ast.Constant(int() | float() as number) if not isinstance(number, bool):
                return ExpressionBuilder.from_number(float(number))
            case ast.Name(name) if name in self.scope:
                return self.scope[name]
            case ast.Name(name) if name in FUNCTION_NAMES:
                raise EquationError(f"{name} is a function: write {name}(x).")
            case ast.Name(name) if name not in self.params_names:
                return self._register_constant(name)
            case ast.Tuple(elements):
                return tuple(map(self._evaluate_value, elements))
            case ast.Attribute(ast.Name(module), "pi" | "e" as name) if module in ALLOWED_MODULES:
                return ExpressionBuilder.from_number(math.pi if name == "pi" else math.e)
            case ast.Attribute(ast.Name("X"), "T"):
                return self.inputs
            case ast.Subscript(ast.Name(name), ast.Slice(lower, upper, None)) if name in self.params_names:
                stop = int(self._evaluate_number(upper)) if upper else PARAMS_LENGTH
                return self._get_params(range(int(self._evaluate_number(lower)) if lower else 0, stop))
            case ast.Subscript(ast.Name(name), index) if name in self.params_names:
                start = int(self._evaluate_number(index))
                return self._get_params(range(start, start + 1))[0]
            case ast.Subscript(ast.Name("X"), ast.Tuple([ast.Slice(None, None, None), index]) | index):
                return self._get_column(index)
            case ast.Call(ast.Name("len"), [ast.Name(name)], []) if name in self.params_names:
                return ExpressionBuilder.from_number(PARAMS_LENGTH)
            case ast.Call(ast.Name(name), arguments, []):
                return self._evaluate_call(name, arguments)
            case ast.Call(ast.Attribute(ast.Name(module), name), arguments, []) if module in ALLOWED_MODULES:
                return self._evaluate_call(name, arguments)
        raise _make_forbidden_error(node)

    def _get_column(self, key: ast.expr) -> ExpressionBuilder:
        for index, name in enumerate(self.variables):
            if isinstance(key, ast.Constant) and key.value in (index, name):
                return self.inputs[index]
        raise EquationError(f"X has no column {ast.unparse(key)}: it has {', '.join(self.variables)}.", "unknown")

    def _evaluate_call(self, name: str, arguments: list[ast.expr]) -> ExpressionBuilder:
        if name in _UNARY_FUNCTIONS and len(arguments) == 1:
            return _UNARY_FUNCTIONS[name](self._evaluate_expression(arguments[0]))
        if name in _BINARY_FUNCTIONS and len(arguments) == 2:
            return _BINARY_FUNCTIONS[name](*map(self._evaluate_expression, arguments))
        if name == "voigt" and len(arguments) == 3:
            x, sigma, gamma = map(self._evaluate_expression, arguments)
            return x.apply_ternary(sigma, gamma, VOIGT)
        if name == "where":
            return self._evaluate_where(arguments)
        raise EquationError(
            f"{name}() with {len(arguments)} argument(s) is not a known function. Write a product as {name}*(...). "
            f"The functions are {', '.join(sorted(FUNCTION_NAMES | OPTIONAL_FUNCTION_NAMES))}.",
            "unknown",
        )

    def _evaluate_where(self, arguments: list[ast.expr]) -> ExpressionBuilder:
        match arguments:
            case [
                ast.Compare(left, [ast.Lt() | ast.LtE() | ast.Gt() | ast.GtE() as comparison], [right]),
                then,
                otherwise,
            ]:
                excess = self._evaluate_expression(left) - self._evaluate_expression(right)
                a, b = self._evaluate_expression(then), self._evaluate_expression(otherwise)
                if isinstance(comparison, ast.LtE | ast.GtE):  # the negation of the opposite strict comparison
                    a, b = b, a
                condition = excess if isinstance(comparison, ast.Gt | ast.LtE) else -excess
                if condition.value is not None:
                    return a if condition.value > 0 else b
                return condition.apply_ternary(a, b, WHERE)
        raise EquationError("where() takes one comparison (<, <=, > or >=) and two values, as in where(x < c, a, b).")
