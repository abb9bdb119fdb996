"""Records as Markdown tables: recovery, prediction, paired comparisons and misses."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from pathlib import Path
from statistics import fmean, median

from lawsmith.evals.datasets.suites import is_held_out, load_suite
from lawsmith.evals.harness.comparison import compute_paired_difference, compute_recovery_rates, compute_wilson_interval
from lawsmith.evals.harness.records import Answer, EvalRecord, PredictionMetrics
from lawsmith.evals.harness.scoring import TOLERANCES
from lawsmith.tools.errors import InputError

Row = dict[str, str]
RecordGroups = dict[tuple[str, str], dict[str, list[EvalRecord]]]  # (suite, conditions) -> contender -> records

MAX_COLUMN_WIDTH = 40  # a longer cell overflows, instead of widening every row


def format_report(
    records: Sequence[EvalRecord], *, baseline: str | None = None, groups: bool = False, misses: bool = False
) -> str:
    """Format records as Markdown.

    Args:
        records: the results to report.
        baseline: the contender that the others are compared with; by default, the best on each suite.
        groups: report each group of a suite separately.
        misses: list the cases that were missed.
    """
    contenders = sorted({record.setup.contender for record in records})
    if baseline is not None and baseline not in contenders:
        raise InputError(f"No contender {baseline!r}. These results have: {', '.join(map(repr, contenders))}.")
    keys = {
        (record.suite, record.case, record.seed, record.setup.conditions, record.setup.contender) for record in records
    }
    if len(keys) < len(records):
        raise InputError("These results answer a case twice under one name. Run each version with its own --label.")
    recovery, in_distribution, out_of_distribution, paired = [], [], [], []
    for (suite, conditions), records_by_contender in group_comparable_records(records, groups).items():
        group_columns = {"suite": suite, "conditions": conditions}
        paired += [group_columns | row for row in _compare_contenders(records_by_contender, baseline)]
        for contender, contender_records in records_by_contender.items():
            key_columns = group_columns | {"contender": contender}
            recovery.append(key_columns | _summarise_recovery(contender_records))
            in_distribution.append(
                key_columns | _summarise_prediction([record.score.test for record in contender_records])
            )
            if ood := [record.score.ood for record in contender_records if record.score.ood]:
                out_of_distribution.append(key_columns | _summarise_prediction(ood))
    sections = {
        "Exact recovery": recovery,
        "Prediction, in distribution": in_distribution,
        "Prediction, out of distribution": out_of_distribution,
        "Exact recovery, paired by case": paired,
        "Misses": _list_misses(records) if misses else [],
    }
    return "\n\n".join(f"## {title}\n\n{format_table(rows)}" for title, rows in sections.items() if rows)


def group_comparable_records(records: Iterable[EvalRecord], groups: bool = False) -> RecordGroups:
    """Partition `records` into the sets that may be compared. `groups` also splits each suite by its groups."""
    partition: RecordGroups = defaultdict(lambda: defaultdict(list))
    for record in sorted(records, key=lambda record: record.setup.contender):
        suite = Path(record.suite).name
        if groups and record.group and not is_held_out(record.suite):  # a small group would reveal single cases
            suite += f":{record.group}"
        partition[suite, record.setup.conditions][record.setup.contender].append(record)
    return dict(sorted(partition.items()))


def _summarise_recovery(records: list[EvalRecord]) -> Row:
    rates = compute_recovery_rates(records)
    low, high = compute_wilson_interval(fmean(rates), len(rates)) if rates else (0, 1)
    scores = [record.score for record in records if record.score.exact is not None]
    answers = [record.answer for record in records if record.answer]
    return {
        "cases": str(len({record.case for record in records})),
        "seeds": str(len({record.seed for record in records})),
        "exact": f"{fmean(rates):.0%} ({round(sum(rates), 1):g})" if rates else "-",
        "95% interval": f"{low:.0%} to {high:.0%}" if rates else "-",
        "by 1 s": _format_share(score.solved_at is not None and score.solved_at <= 1 for score in scores),
        "on front": _format_share(bool(score.exact_on_front) for score in scores),
        "s to solve": _format_median((score.solved_at for score in scores), ".2f"),
        "s spent": _format_median((answer.seconds for answer in answers), ".1f"),
        "fits/s": _format_fit_rate(answers),
        "size": _format_median((record.score.size for record in records), "g"),
        "failed": str(sum(record.error is not None for record in records)),
    }


def _summarise_prediction(all_metrics: list[PredictionMetrics]) -> Row:
    row = {
        "median NMSE": _format_median((metrics.nmse for metrics in all_metrics), ".1e"),
        "mean NMSE": f"{fmean(metrics.nmse for metrics in all_metrics):.1e}",
        "median R²": _format_median((metrics.r2 for metrics in all_metrics), ".4f"),
    }
    for tolerance in TOLERANCES:
        row[f"Acc {tolerance}"] = _format_share((metrics.strict[tolerance] for metrics in all_metrics), ".1%")
        row[f"trimmed {tolerance}"] = _format_share((metrics.trimmed[tolerance] for metrics in all_metrics), ".1%")
    return row


def _compare_contenders(records_by_contender: dict[str, list[EvalRecord]], baseline: str | None) -> list[Row]:
    baseline = baseline or max(
        records_by_contender,
        key=lambda contender: fmean(compute_recovery_rates(records_by_contender[contender]) or [0]),
    )
    return [
        {
            "contender": contender,
            "against": baseline,
            "cases": str(difference.case_count),
            "wins": str(difference.wins),
            "losses": str(difference.losses),
            "points": f"{100 * difference.mean:+.0f}",
            "95% interval": f"{100 * difference.low:+.0f} to {100 * difference.high:+.0f}",
        }
        for contender, contender_records in records_by_contender.items()
        if contender != baseline
        and (difference := compute_paired_difference(contender_records, records_by_contender.get(baseline, [])))
    ]


def _list_misses(records: Sequence[EvalRecord]) -> list[Row]:
    missed = [record for record in records if record.score.exact is False and not is_held_out(record.suite)]
    laws = {
        (suite, names, case.name): case.law
        for suite, names in {(record.suite, record.setup.names) for record in missed}
        for case in load_suite(suite, names=names)
    }
    return [
        {
            "case": record.case,
            "conditions": record.setup.conditions,
            "contender": record.setup.contender,
            "seed": str(record.seed),
            "NMSE": f"{record.score.test.nmse:.0e}",
            "on front": "yes" if record.score.exact_on_front else "no",
            "law": f"`{laws.get((record.suite, record.setup.names, record.case))}`",
            "answer": f"`{record.answer.equation}`" if record.answer else " ".join(str(record.error).split()),
        }
        for record in missed
    ]


def _format_share(outcomes: Iterable[bool], format_spec: str = ".0%") -> str:
    values = list(outcomes)
    return format(fmean(values), format_spec) if values else "-"


def _format_fit_rate(answers: Iterable[Answer]) -> str:
    """Use the total time, since a law that is found immediately says little about the speed."""
    counted = [(answer.fits, answer.seconds) for answer in answers if answer.fits and answer.seconds]
    return f"{sum(fits for fits, _ in counted) / sum(seconds for _, seconds in counted):,.0f}" if counted else "-"


def _format_median(values: Iterable[float | None], format_spec: str) -> str:
    known = [value for value in values if value is not None]
    return format(median(known), format_spec) if known else "-"


def format_table(rows: list[Row]) -> str:
    """Format `rows` as a Markdown table, whose columns are the keys of the first row."""
    widths = {title: min(MAX_COLUMN_WIDTH, max(len(title), *(len(row[title]) for row in rows))) for title in rows[0]}
    lines = [{title: title for title in widths}, {title: "-" * width for title, width in widths.items()}, *rows]
    return "\n".join(
        "| " + " | ".join(line[title].ljust(width) for title, width in widths.items()) + " |" for line in lines
    )
