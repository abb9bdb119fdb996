"""The plot of laws found against time."""

import math
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from matplotlib.figure import Figure

from lawsmith.evals.harness.records import EvalRecord
from lawsmith.evals.harness.report import group_comparable_records
from lawsmith.tools.errors import InputError

MIN_SECONDS = 0.01  # where the log axis starts
MAX_COLUMNS = 4


def plot_recovery(records: Sequence[EvalRecord], file: Path) -> None:
    """Plot `records` to `file`: a panel for each suite and conditions, and a line for each contender."""
    panels = group_comparable_records(record for record in records if record.score.exact is not None)
    if not panels:
        raise InputError("None of these cases has a known law, so there is nothing to plot.")
    contenders = sorted({record.setup.contender for record in records})
    row_count, column_count = math.ceil(len(panels) / MAX_COLUMNS), min(len(panels), MAX_COLUMNS)
    figure = Figure(figsize=(1 + 3.5 * column_count, 0.6 + 2.8 * row_count), layout="constrained")
    lines = {}
    for panel_number, ((suite, conditions), records_by_contender) in enumerate(panels.items(), start=1):
        axes = figure.add_subplot(row_count, column_count, panel_number, xscale="log", ylim=(-2, 102))
        axes.set(title=f"{suite}\n{conditions}", xlabel="seconds of search", ylabel="laws found (%)")
        axes.grid(alpha=0.3)
        for contender, contender_records in records_by_contender.items():
            solved_at = (record.score.solved_at for record in contender_records)
            times = sorted(max(MIN_SECONDS, seconds) for seconds in solved_at if seconds is not None)
            end = max(MIN_SECONDS, contender_records[0].setup.time or 0, *times)
            percentages = [100 * count / len(contender_records) for count in (*range(len(times) + 1), len(times))]
            style: dict[str, Any] = {"color": f"C{contenders.index(contender)}", "marker": "o", "markevery": [-1]}
            (lines[contender],) = axes.plot([MIN_SECONDS, *times, end], percentages, drawstyle="steps-post", **style)
    figure.legend(lines.values(), lines.keys(), loc="outside lower center", ncols=column_count + 1)
    try:
        figure.savefig(file, dpi=120)
    except (OSError, ValueError) as error:
        raise InputError(f"Cannot write the plot to {file}: {error}") from error
