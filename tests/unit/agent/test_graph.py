import numpy as np
import pytest
from langchain_core.runnables import RunnableLambda

import lawsmith
from lawsmith.agent.graph import build_graph
from lawsmith.agent.proposers import Hypothesis, ProposalContext
from lawsmith.agent.proposers.builtin import BuiltinProposer
from lawsmith.memory.exemplar_sampling import Exemplar
from lawsmith.memory.structure import Structure
from lawsmith.tools.data.problem import Problem
from lawsmith.tools.equation import parse
from lawsmith.tools.solvers import Correction, Scored, SearchSolver

pytestmark = pytest.mark.usefixtures("without_named_laws")


class RecordingProposer(BuiltinProposer):
    def __init__(self):
        self.contexts = []

    def propose(self, context):
        self.contexts.append(context)
        return super().propose(context)


class FixedProposer:
    def __init__(self, text):
        self.text = text

    def propose(self, context):
        return [Hypothesis(parse(self.text, context.problem.variables))]


def test_the_graph_is_the_paper_s_loop():
    assert {(edge.source, edge.target) for edge in build_graph().get_graph().edges} == {
        ("__start__", "initialise"),
        ("__start__", "hypothesize"),  # a resumed run
        ("__start__", "conclude"),
        ("initialise", "hypothesize"),
        ("initialise", "conclude"),
        ("hypothesize", "experiment"),
        ("experiment", "analyze"),
        ("analyze", "hypothesize"),
        ("analyze", "conclude"),
        ("conclude", "__end__"),
    }


def test_a_host_s_recursion_limit_does_not_apply_to_the_loop(hard):
    host = RunnableLambda(lambda table: lawsmith.discover(table, "y", rounds=2))
    assert host.invoke(hard, {"recursion_limit": 3}).record.rounds == 2


def test_the_builtin_proposer_applies_corrections_and_structures():
    variables = ("x", "t")
    problem = Problem({"x": np.array([1.0, 2.0]), "t": np.array([0.0, np.pi / 2])}, np.zeros(2))
    f, wave = parse("x**2", variables), Structure("wave", "", (parse("sin(t)", variables),), 90.0)
    correction = Correction(parse("log(f) + t", (*variables, "f")), "f", parse("log(x**2) + t", variables), 0.1)
    scored = Scored(f, 0.5, f.complexity)
    hypotheses = BuiltinProposer().propose(
        ProposalContext(problem, scored, [Exemplar(scored, correction)], [wave], 0, False)
    )
    assert [(hypothesis.equation.text(), hypothesis.structure) for hypothesis in hypotheses] == [
        ("t + log(x**2)", None),
        ("x**2 + sin(t)", wave),
        ("x**2*sin(t)", wave),
        ("x**2*(1 + 0.1*sin(t))", wave),
    ]


@pytest.mark.parametrize("analysis", [True, False])
def test_exemplars_carry_the_correction_that_analysis_found(hard, analysis):
    proposer = RecordingProposer()
    lawsmith.discover(hard, "y", rounds=2, proposer=proposer, analysis=analysis)
    corrected = [exemplar for exemplar in proposer.contexts[1].exemplars if exemplar.correction]
    assert bool(corrected) == analysis
    for exemplar in corrected:
        values = exemplar.correction.g(hard | {"f": exemplar.scored.equation(hard)})
        assert exemplar.correction.applied(hard) == pytest.approx(values)


def test_a_custom_solver_gives_the_initial_equations_and_the_corrections(hard):
    class RecordingSolver:
        def solve(self, problem, seed):
            solved_variables.append(problem.variables)
            return SearchSolver().solve(problem, seed)

    for options, expected in [
        ({}, [("x", "t", "p"), ("x", "t", "p", "f")]),
        ({"additive": True, "initialiser": False}, [("x", "t", "p")]),
    ]:
        solved_variables = []
        lawsmith.discover(hard, "y", rounds=1, solver=RecordingSolver(), **options)
        assert solved_variables == expected


def test_a_proposer_s_template_is_fitted_and_can_be_selected(hard):
    law = "a*x*sin(3.1*t*p) + b*exp(-x*t)/(c + cos(2*p)**2) + d*atan(e*(x - t))*log(p + x)"
    assert lawsmith.discover(hard, "y", rounds=1, proposer=FixedProposer(law)).verdict == "exact"


def test_a_hypothesis_that_cannot_be_fitted_is_skipped(hard):
    record = lawsmith.discover(hard, "y", rounds=1, proposer=FixedProposer("a*log(-x)")).record
    assert (record.rounds, record.stop_reason) == (1, "rounds")


def test_a_structure_is_stored_retrieved_and_used_in_a_later_better_equation(hard):
    def iter_used_structures(seed):
        for structure in lawsmith.discover(hard, "y", rounds=25, seed=seed).record.structures:
            if structure.used:
                yield structure

    # Whether an improvement comes from the library is random, so several seeds are tried.
    structure = next(structure for seed in range(5) for structure in iter_used_structures(seed))
    stored, used = structure.stored[0], structure.used[0]
    assert structure.score >= 40
    assert structure.looked_up + structure.sampled > 0
    assert stored.round < used.round
    assert used.child_loss < used.parent_loss


def test_a_later_run_retrieves_structures_from_a_shared_library(hard, tmp_path):
    first = lawsmith.discover(hard, "y", rounds=3, library=tmp_path, initialiser=False).record
    renamed, proposer = dict(zip("uvwy", hard.values(), strict=True)), RecordingProposer()
    lawsmith.discover(renamed, "y", rounds=1, library=tmp_path, proposer=proposer)
    structures = proposer.contexts[0].structures
    assert structures
    assert {structure.name for structure in structures} <= {structure.name for structure in first.structures}
    assert {snippet.variables for structure in structures for snippet in structure.snippets} == {("u", "v", "w")}


def test_disabling_structures_leaves_a_shared_library_unchanged(hard, tmp_path):
    record = lawsmith.discover(hard, "y", rounds=1, library=tmp_path, structures=False).record
    assert (record.structures, list(tmp_path.iterdir())) == ([], [])


def test_an_equation_that_is_undefined_outside_its_island_s_rows_does_not_end_the_run():
    x = np.linspace(1, 2, 2000)
    y = np.sqrt(x - 1) * np.random.default_rng(1).normal(1, 0.05, 2000)
    x[:3], y[:3] = [0.5, 0.6, 0.7], 0.0
    for seed in range(4):
        assert np.isfinite(lawsmith.discover({"x": x, "y": y}, "y", rounds=2, seed=seed).predict({"x": x})).all()
