import pytest

from lawsmith.evals import Answer, load_suite
from lawsmith.evals.harness.comparison import compute_paired_difference, compute_wilson_interval
from lawsmith.evals.harness.records import EvalRecord, Setup
from lawsmith.evals.harness.report import format_report
from lawsmith.evals.harness.scoring import score_answer
from lawsmith.tools.errors import InputError

CASES = load_suite("textbook")[:4]
KEPLER = CASES[0]


def make_record(case, is_correct, method="a", seed=0):
    answer = Answer(equation=case.law if is_correct else "1.5", seconds=2)
    return EvalRecord(
        suite=case.suite,
        case=case.name,
        group=case.source.group,
        seed=seed,
        setup=Setup(method=method),
        answer=answer,
        score=score_answer(answer, case, case.tables()),
    )


def test_only_the_selected_equation_counts_as_exact():
    result = score_answer(Answer(equation="1.0*x0", front=["1.0*x0", KEPLER.law]), KEPLER, KEPLER.tables())
    assert (result.exact, result.exact_on_front, result.solved_at) == (False, True, None)


def test_time_to_solution_is_when_the_best_equation_last_became_exact():
    equations = [KEPLER.law, "x0", f"1.01*{KEPLER.law}", KEPLER.law]
    history = [{"seconds": seconds, "equation": equation} for seconds, equation in enumerate(equations, start=1)]
    assert score_answer(Answer(equation=KEPLER.law, history=history, seconds=9), KEPLER, KEPLER.tables()).solved_at == 3


def test_prediction_uses_the_answers_own_constants():
    result = score_answer(Answer(equation=f"1.01*{KEPLER.law}"), KEPLER, KEPLER.tables())
    assert result.exact
    assert result.test.strict == {"0.1": True, "0.001": False}


def test_trimmed_accuracy_ignores_large_errors_but_not_undefined_rows():
    spike = score_answer(Answer(equation=f"{KEPLER.law}*(1 + (x0/5e12)**200)"), KEPLER, KEPLER.tables()).test
    assert (spike.strict["0.1"], spike.trimmed["0.001"]) == (False, True)
    undefined = score_answer(Answer(equation=f"{KEPLER.law} + 0*sqrt(4.8e12 - x0)"), KEPLER, KEPLER.tables()).test
    assert (undefined.trimmed["0.1"], undefined.nmse) == (False, 100)


def test_wilsons_interval():
    assert compute_wilson_interval(0.5, 100) == pytest.approx((0.4038, 0.5962), abs=1e-4)
    assert compute_wilson_interval(1.0, 14) == pytest.approx((0.7847, 1.0), abs=1e-4)


def test_paired_difference_uses_only_common_trials():
    records = [make_record(case, True) for case in CASES] + [make_record(CASES[0], False, seed=1)]
    baseline = [
        make_record(case, is_correct, "b") for case, is_correct in zip(CASES, [False, False, True], strict=False)
    ]
    difference = compute_paired_difference(records, baseline)
    assert (difference.case_count, difference.wins, difference.losses) == (3, 2, 0)
    # Bonett and Price: p = 3/5 and q = 1/5, so the interval is p - q ± 1.96*sqrt((p + q - (p - q)**2)/5).
    assert (difference.mean, difference.low, difference.high) == pytest.approx((2 / 3, 0.4 - 0.7012, 1.0), abs=1e-4)
    assert compute_paired_difference(records[3:4], baseline) is None


def test_held_out_suite_is_reported_in_totals_only():
    held_out = load_suite("textbook-aside")[0]
    text = format_report([make_record(KEPLER, False), make_record(held_out, False)], groups=True, misses=True)
    assert KEPLER.name in text and KEPLER.law in text
    assert "textbook-aside " in text
    assert held_out.name not in text and held_out.law not in text


def test_two_versions_under_one_name_are_rejected():
    with pytest.raises(InputError, match="--label"):
        format_report([make_record(KEPLER, True), make_record(KEPLER, False)])
