"""An LLM as a solver, as in the paper's Table 4: it is shown rows, and guesses their equation."""

from dataclasses import dataclass

from lawsmith.agent.llm.client import LlmClient
from lawsmith.agent.llm.transcript import extract_template
from lawsmith.prompts.render import render_subproblem_prompt, sample_shared_rows
from lawsmith.tools.data.problem import Problem
from lawsmith.tools.equation import Equation
from lawsmith.tools.solvers import Scored
from lawsmith.tools.solvers.guess_fitting import fit_guesses


@dataclass(frozen=True)
class LlmSolver:
    """Implements the Solver protocol, and sends at most `shared_row_count` rows."""

    client: LlmClient
    shared_row_count: int

    def solve(self, problem: Problem, seed: int) -> list[Scored]:
        """Request one template for `problem`, and fit it with `seed`."""
        prompt = render_subproblem_prompt(sample_shared_rows(problem, self.shared_row_count))
        transcripts = self.client.request_replies("subproblem", prompt)
        templates = (extract_template(transcript, problem) for transcript in transcripts)
        return fit_guesses((template for template in templates if isinstance(template, Equation)), problem, seed)
