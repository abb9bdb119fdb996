"""A trained network as a solver: sample equations for a table, then fit them."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np
import torch

from lawsmith.tools.data.problem import Problem
from lawsmith.tools.equation import Equation, EquationError
from lawsmith.tools.equation.tape import encode_tape
from lawsmith.tools.fitting.candidate import Scored
from lawsmith.tools.search.scaled_problem import ScaledProblem
from lawsmith.tools.solvers.guess_fitting import fit_guesses
from lawsmith.tools.solvers.neural.e2e import E2E
from lawsmith.tools.solvers.neural.generator import MAX_MAGNITUDE
from lawsmith.tools.solvers.neural.mod_sr.sampling import Guidance, sample_templates
from lawsmith.tools.solvers.neural.numbers import POINT_COUNT
from lawsmith.tools.solvers.neural.tokens import MAX_INPUTS
from lawsmith.tools.solvers.neural.weights import load_network
from lawsmith.tools.statistics.feature_screening import keep_strongest_inputs

SAMPLE_COUNT = 20
MAX_BAGS = 2  # a bag is a subsample of POINT_COUNT rows; the bags share the samples equally

_torch_lock = threading.Lock()


@dataclass(frozen=True)
class NeuralSolver:
    path: Path  # of the weights, whose metadata names the network
    guidance: Guidance = field(default_factory=Guidance)  # for MOD-SR only

    def __post_init__(self) -> None:
        load_network(self.path)  # reject a bad file, and load a good one, before the search's clock starts

    def solve(self, problem: Problem, seed: int) -> list[Scored]:
        """Return the best equations for `problem` after fitting. `seed` determines the result."""
        return fit_guesses(self.sample_equations(problem, seed), problem, seed)

    def sample_equations(self, problem: Problem, seed: int) -> list[Equation]:
        """Return the samples for `problem` and `seed` with the network's own numbers, before any fitting."""
        scaled = ScaledProblem(_screen_inputs(problem, seed), seed)
        network, bags, input_count = load_network(self.path), _draw_bags(scaled, seed), len(scaled.inputs)
        rng = torch.Generator().manual_seed(seed)
        with _use_one_thread():
            if isinstance(network, E2E):
                with torch.inference_mode():
                    templates = network.sample(bags, input_count, SAMPLE_COUNT, rng)
            else:
                templates = sample_templates(network, bags, input_count, SAMPLE_COUNT, rng, self.guidance)
        equations = []
        for terms in templates:
            try:
                if equation := scaled.to_equation(encode_tape(terms)):
                    equations.append(equation.substitute({}, problem.variables))
            except EquationError:
                continue
        return equations


def _screen_inputs(problem: Problem, seed: int) -> Problem:
    """Keep the inputs that pass the search's screening, at most MAX_INPUTS. Irrelevant inputs mislead a network."""
    names = [problem.variables[index] for index in ScaledProblem(problem, seed).screened_inputs]
    return keep_strongest_inputs(replace(problem, inputs={name: problem.inputs[name] for name in names}), MAX_INPUTS)


def _draw_bags(scaled: ScaledProblem, seed: int) -> torch.Tensor:
    """Return tables in the layout of `generator.Batch`. With fewer than POINT_COUNT rows, the rows repeat."""
    row_count = len(scaled.y)
    table = np.zeros((MAX_INPUTS + 1, row_count))
    table[: len(scaled.inputs)], table[-1] = scaled.inputs, scaled.y
    shape = (MAX_BAGS if row_count > POINT_COUNT else 1, POINT_COUNT)
    rows = np.resize(np.random.default_rng(seed).permutation(row_count), shape)
    return torch.from_numpy(table[:, rows].clip(-MAX_MAGNITUDE, MAX_MAGNITUDE)).float().transpose(0, 1)


@contextmanager
def _use_one_thread() -> Iterator[None]:
    """torch's threads busy-wait for each other, which is five times slower while the search's threads run."""
    with _torch_lock, torch.enable_grad():
        thread_count = torch.get_num_threads()
        torch.set_num_threads(1)
        try:
            yield
        finally:
            torch.set_num_threads(thread_count)
