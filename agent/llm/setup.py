"""Creates the LLM client of one search, with its budget, its task prompt and its tools."""

from langchain_core.language_models import BaseChatModel

from lawsmith.agent.clock import Clock
from lawsmith.agent.config import RunConfig
from lawsmith.agent.llm.budget import TokenBudget
from lawsmith.agent.llm.client import LlmClient
from lawsmith.agent.llm.proposer_tools import create_proposer_tools
from lawsmith.agent.llm.solver import LlmSolver
from lawsmith.agent.proposers.llm import should_explain_result
from lawsmith.prompts import render
from lawsmith.tools.data.problem import Problem
from lawsmith.tools.solvers import Solver

MIN_CALLS_FOR_EXPLANATION = 6  # a smaller budget keeps no call back for it


def create_llm_client(
    llm: BaseChatModel, problem: Problem, sample: Problem, config: RunConfig, solver: Solver | None, clock: Clock
) -> tuple[LlmClient, Solver]:
    """Create the client for one search, and return it with the search's solver.

    Args:
        llm: the chat model.
        problem: described in the task prompt.
        sample: the rows on which the tools fit, and from which shared rows are drawn.
        config: supplies the budget, `share_rows`, the workflow and the preset.
        solver: the search's solver, or None to use the LLM as the solver.
        clock: the search's clock.
    """
    shared_rows = render.sample_shared_rows(sample, config.share_rows)
    task_prompt = "" if config.preset else render.render_task_prompt(problem, shared_rows, config.group, config.ode)
    final_call_count = int(should_explain_result(config) and config.max_calls >= MIN_CALLS_FOR_EXPLANATION)
    budget = TokenBudget(config.max_calls - final_call_count, config.max_tokens)
    client = LlmClient(llm, budget, clock, task_prompt, final_call_count)
    solver = solver or LlmSolver(client, config.share_rows)
    if not config.preset:
        client.set_tools(create_proposer_tools(sample, solver, config.seed, config.additive))
    return client, solver
