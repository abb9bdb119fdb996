"""The operations as LangChain tools that are bound to one search's problem. The LLM reads the tools' docstrings."""

from collections.abc import Iterator
from contextlib import contextmanager

from langchain_core.tools import BaseTool, ToolException, tool

from lawsmith.tools import operations
from lawsmith.tools.data.problem import Problem
from lawsmith.tools.equation import parse
from lawsmith.tools.errors import InputError
from lawsmith.tools.solvers import Solver
from lawsmith.tools.solvers.registry import SolverName, create_solver


def create_proposer_tools(
    problem: Problem, default_solver: Solver, seed: int, additive: bool = False
) -> list[BaseTool]:
    """Create the three tools. Their arguments are equations, so no rows pass through the LLM.

    Args:
        problem: the data on which equations are fitted and scored.
        default_solver: solves a subproblem unless the LLM names another solver.
        seed: for fits and subproblems.
        additive: restricts corrections to f + g(x).
    """

    @tool
    def fit_constants(template: str) -> str:
        """Fit the constants of a template to the data, and report them with the NMSE (0 is a perfect fit).

        Write an expression in the variables, such as `a*x*exp(-b*t)`. Every other name is a constant.
        """
        with convert_input_errors():
            return operations.fit_template(parse(template, problem.variables), problem, seed).text

    @tool
    def evaluate_nmse(equation: str) -> str:
        """Report the NMSE of an equation exactly as written. All of its constants must be numbers."""
        with convert_input_errors():
            return operations.score_equation(parse(equation, problem.variables), problem).text

    @tool(response_format="content_and_artifact")
    def solve_subproblem(template: str, solver: SolverName = None) -> tuple[str, str | None]:  # type: ignore[assignment]
        """Fit a template f, then search for the correction g(f, x) that best repairs it: what f is still missing.

        Name a solver only for a second opinion. e2e and mod-sr are networks that guess a form from the data's shape.
        """
        # `solver` is not annotated as optional, because Ollama's client drops the `anyOf` that this would produce.
        with convert_input_errors():
            chosen_solver = create_solver(solver) if solver else default_solver
            parsed = parse(template, problem.variables)
            text, data = operations.find_correction(parsed, problem, problem, chosen_solver, seed, additive)
            return text, data["corrected"]

    tools = [fit_constants, solve_subproblem, evaluate_nmse]
    for proposer_tool in tools:
        first_argument = next(iter(proposer_tool.args))
        proposer_tool.handle_tool_error = True  # otherwise a ToolException ends the request
        proposer_tool.handle_validation_error = f"Give {first_argument} as a string, and the rest as the schema says."
    return tools


@contextmanager
def convert_input_errors() -> Iterator[None]:
    """Convert InputError to ToolException, whose message LangChain returns to the LLM."""
    try:
        yield
    except InputError as error:
        raise ToolException(str(error)) from error
