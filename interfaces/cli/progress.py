"""Search progress on stderr: a view that is redrawn on a terminal, and plain lines anywhere else."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

from rich.console import Group
from rich.live import Live
from rich.table import Column, Table
from rich.text import Text

from lawsmith.cli.output import create_console

if TYPE_CHECKING:
    from lawsmith.agent.progress import Progress

DIGITS = 4  # significant digits of the constants
MAX_FRONT_ROWS = 12  # so that the view fits on one screen
ROWS_AFTER_SELECTED = 2
REDRAW_SECONDS = 0.25  # drawing holds the GIL, which the search needs between rounds


@contextmanager
def show_progress(time_limit: float | None) -> Iterator[Callable[["Progress"], None]]:
    """Yield an `on_progress` callback. `time_limit` is shown beside the elapsed seconds."""
    console = create_console(stderr=True)
    live = Live(console=console, auto_refresh=False, transient=True, redirect_stdout=False)
    last_draw_seconds = -REDRAW_SECONDS
    printed_hash = None

    def draw_view(progress: "Progress") -> None:
        nonlocal last_draw_seconds
        if progress.seconds - last_draw_seconds >= REDRAW_SECONDS:
            last_draw_seconds = progress.seconds
            live.start()
            live.update(_render_view(progress, time_limit), refresh=True)

    def print_new_selection(progress: "Progress") -> None:
        nonlocal printed_hash
        selected = progress.pick
        if selected.equation.structure_hash != printed_hash:
            printed_hash = selected.equation.structure_hash
            equation = f"{progress.target} = {selected.equation.text(DIGITS)}"
            console.print(f"{progress.seconds:6.1f} s  loss {selected.loss:8.2e}  {equation}", soft_wrap=True)

    try:
        yield draw_view if console.is_interactive else print_new_selection
    finally:
        live.stop()


def _render_view(progress: "Progress", time_limit: float | None) -> Group:
    limit_text = "" if time_limit is None else f" of {time_limit:g}"
    status = f"{progress.seconds:.1f}{limit_text} s, round {progress.rounds}, {progress.fits:,} fits. Ctrl-C stops."
    front = Table(
        Column("complexity", justify="right", min_width=10),
        Column("loss", min_width=8),
        Column("equation", no_wrap=True, ratio=1),
        box=None,
        expand=True,
    )
    longer = [scored for scored in progress.front if scored.complexity > progress.pick.complexity]
    end_index = len(progress.front) - max(len(longer) - ROWS_AFTER_SELECTED, 0)
    for scored in progress.front[:end_index][-MAX_FRONT_ROWS:]:
        style = "bold green" if scored.complexity == progress.pick.complexity else None
        front.add_row(str(scored.complexity), f"{scored.loss:.2e}", scored.equation.text(DIGITS), style=style)
    selected_text = Text(f"{progress.target} = {progress.pick.equation.text(DIGITS)}", style="bold")
    return Group(Text(status, style="dim"), front, selected_text)
