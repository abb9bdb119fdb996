import subprocess
import sys
from collections import Counter
from contextlib import closing

import numpy as np
import pytest

from lawsmith.memory.embeddings import embed_snippet
from lawsmith.memory.exemplar_sampling import sample_members
from lawsmith.memory.improvement_score import MIN_IMPROVEMENT_SCORE, compute_improvement_score
from lawsmith.memory.library import Library
from lawsmith.memory.structure import Structure, bind_snippet, extract_structure
from lawsmith.tools.equation import parse
from lawsmith.tools.solvers import Scored


def create_equation(text, variables=("x", "t"), **numbers):
    return 1.0 * parse(text, variables).substitute(numbers)


def create_scored(text, loss, **numbers):
    equation = create_equation(text, **numbers)
    return Scored(equation, loss, equation.complexity)


def create_structure(name, text, score=50.0, description="first", **numbers):
    return Structure(name, description, (create_equation(text, **numbers),), score)


@pytest.mark.parametrize(
    ("base", "new", "expected"),
    [
        (1e-3, 0, 95.02),  # relative alone: 1 - exp(-3)
        (1, 0.5, 68.82),  # 0.8*(1 - exp(-1.5)) + 0.2*(1 - 1/1.5)
        (4, 2, 72.18),  # 0.5*(1 - exp(-1.5)) + 0.5*(1 - 1/3)
        (40, 20, 89.97),  # 0.3*(1 - exp(-1.5)) + 0.7*(1 - 1/21)
        (1, 1, 0),
        (1, 2, 0),
        (1, np.nan, 0),
    ],
)
def test_s_fit_follows_the_paper(base, new, expected):
    assert compute_improvement_score(base, new) == pytest.approx(expected, abs=0.01)


def test_the_threshold_requires_a_loss_reduction_of_about_a_sixth():
    assert compute_improvement_score(1e-4, 0.85e-4) < MIN_IMPROVEMENT_SCORE < compute_improvement_score(1e-4, 0.8e-4)


def estimate_draw_probabilities(members, tried):
    rng = np.random.default_rng(0)
    counts = Counter(sample_members(members, 1, tried, rng)[0] for _ in range(2000))
    return [counts[member] / 2000 for member in members]


def test_sampling_is_boltzmann_in_the_log_loss_and_cools():
    members = [create_scored("x", 1.0), create_scored("x*t", 1e-9), create_scored("x*t + t", 1e-10)]
    assert estimate_draw_probabilities(members, 0) == pytest.approx([0, 1 / (1 + np.e), np.e / (1 + np.e)], abs=0.03)
    assert estimate_draw_probabilities(members, 29_999) == [0, 0, 1]


def test_of_equal_losses_the_shorter_is_likelier():
    assert estimate_draw_probabilities([create_scored("x", 0.1), create_scored("x + t", 0.1)], 0)[0] == pytest.approx(
        np.e / (1 + np.e), abs=0.03
    )


def test_a_sample_has_no_repeats():
    members = [create_scored("x", 1.0), create_scored("x*t", 0.1)]
    assert sorted(m.loss for m in sample_members(members, 4, 0, np.random.default_rng(0))) == [0.1, 1.0]


def test_an_embedding_ignores_names_and_numbers_but_not_form():
    wave = embed_snippet(create_equation("x*sin(w*t)", w=0.5))
    assert embed_snippet(create_equation("b*sin(w*a)", ("a", "b", "c"), w=3e9)) == pytest.approx(wave)
    assert (
        0.99
        > wave @ embed_snippet(create_equation("sin(w*t)", w=2.0))
        > wave @ embed_snippet(create_equation("x/(k + x)", k=2.0))
    )


def test_a_snippet_whose_parts_differ_only_in_their_numbers_has_a_vector():
    assert np.linalg.norm(
        embed_snippet(create_equation("x/(exp(a*t) - b*exp(c*t))", a=0.5, b=2.0, c=0.7))
    ) == pytest.approx(1)
    assert np.linalg.norm(
        embed_snippet(create_equation("x/(a*sin(w*t) - b*sin(v*t))", a=2.0, b=3.0, w=2.0, v=5.0))
    ) == pytest.approx(1)


def test_a_structure_is_what_the_child_has_and_the_parent_lacks():
    parent = create_scored("a*exp(b*x)", 0.5, a=2.0, b=0.1)
    child = create_scored("a*exp(b*x) + c*x*sin(w*t)", 0.01, a=3.0, b=0.2, c=4.0, w=0.7)
    candidate = extract_structure(parent, child, 90.0)
    assert candidate.structure.name == "c0*sin(c1*x0)"
    assert [snippet.text() for snippet in candidate.structure.snippets] == ["sin(0.7*t)", "x*sin(0.7*t)"]
    assert extract_structure(child, parent, 90.0) is None


def test_a_snippet_from_another_problem_takes_this_one_s_variables():
    snippet, rng = create_equation("x*sin(t)"), np.random.default_rng(0)
    assert bind_snippet(snippet, ("t", "P"), rng).text() == "P*sin(t)"
    assert bind_snippet(snippet, ("P",), rng) is None


def test_structures_merge_by_name():
    with closing(Library()) as library:
        library.add_structure(create_structure("wave", "sin(w*t)", 60, "first", w=1.1))
        library.add_structure(create_structure("wave", "cos(w*t)", 90, "second", w=2.2))
        library.add_structure(create_structure("wave", "sin(w*t)", 70, "third", w=3.3))
        [merged] = library.structures
    assert (merged.description, merged.score) == ("first", 90)
    assert [snippet.text() for snippet in merged.snippets] == ["sin(3.3*t)", "cos(2.2*t)"]


def test_a_full_library_evicts_its_lowest_score_from_chroma_too():
    with closing(Library(capacity=2)) as library:
        assert library.add_structure(create_structure("wave", "sin(t)", 50))
        assert library.add_structure(create_structure("decay", "exp(-t)", 80))
        assert library.find_nearest(create_equation("sin(x)"), 1)[0].name == "wave"
        assert not library.add_structure(create_structure("log", "log(t)", 45))
        assert library.add_structure(create_structure("saturation", "x/(1 + x)", 70))
        assert {found.name for found in library.find_nearest(create_equation("sin(x)"), 5)} == {"decay", "saturation"}


def test_a_query_finds_the_structure_most_similar_to_a_correction():
    with closing(Library()) as library:
        library.add_structure(create_structure("wave", "sin(w*t)", w=0.3))
        assert library.find_nearest(create_equation("k", k=2.0), 1) == []
        library.add_structure(create_structure("decay", "exp(w*t)", w=-0.3))
        library.add_structure(create_structure("saturation", "x/(k + x)", k=4.0))
        for name, correction in [("wave", "f + u*sin(k*v)"), ("decay", "f*exp(-k*u)"), ("saturation", "f + v/(k + v)")]:
            assert library.find_nearest(create_equation(correction, ("u", "v", "f"), k=7.0), 1)[0].name == name


def test_structures_are_sampled_in_proportion_to_their_score():
    rng = np.random.default_rng(0)
    with closing(Library()) as library:
        library.add_structure(create_structure("wave", "sin(t)", 90))
        library.add_structure(create_structure("decay", "exp(t)", 45))
        share = np.mean([library.sample_structures(1, rng)[0].name == "wave" for _ in range(2000)])
    assert share == pytest.approx(2 / 3, abs=0.03)


def test_a_shared_library_keeps_everything_and_its_numbers_stay_free(tmp_path):
    wave = create_structure("wave", "x**1.5*sin(w*t**p + 2)", 50, w=1e-20, p=1.37)
    with closing(Library(tmp_path, capacity=1)) as first, closing(Library(tmp_path, capacity=1)) as second:
        first.add_structure(wave)
        first.add_structure(create_structure("decay", "exp(t)", 80))  # evicts the wave from this run's working set only
        second.add_structure(create_structure("log", "log(t)", 60))
    with closing(Library(tmp_path, capacity=1)) as later:
        assert [structure.name for structure in later.structures] == ["decay", "log", "wave"]
        [snippet] = later.structures[-1].snippets
    assert snippet.text() == wave.snippets[0].text()
    assert snippet.to_template().text() == wave.snippets[0].to_template().text()


def test_processes_can_write_to_one_library_at_once(tmp_path):
    script = """
import sys
from pathlib import Path
from lawsmith.memory.library import Library
from lawsmith.memory.structure import Structure
from lawsmith.tools.equation import parse
for i in range(5):
    library = Library(Path(sys.argv[1]))
    library.add_structure(Structure(f"{sys.argv[2]}{i}", "", (parse("sin(x)", ("x",)),), 50.0))
    library.close()
"""
    writers = [subprocess.Popen([sys.executable, "-c", script, tmp_path, name]) for name in "ab"]
    assert [writer.wait() for writer in writers] == [0, 0]
    with closing(Library(tmp_path)) as library:
        assert len(library.structures) == 10


def test_a_run_that_inherits_a_sample_leaves_the_other_structures_intact(tmp_path):
    with closing(Library(tmp_path)) as library:
        for power in range(2, 6):
            library.add_structure(create_structure(f"power: {power}", f"x**{power}"))
    with closing(Library(tmp_path, select_names=lambda names: names[:2])) as library:
        assert sorted(library.snapshot.inherited) == ["power: 2", "power: 3"]
        library.add_structure(create_structure("power: 5", "t*x**5"))
    with closing(Library(tmp_path)) as library:
        snippet_counts = {name: len(item.snippets) for name, item in library.snapshot.inherited.items()}
    assert snippet_counts == {"power: 2": 1, "power: 3": 1, "power: 4": 1, "power: 5": 2}
