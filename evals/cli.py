"""`lawsmith eval`. Heavy modules are imported where they are used, so that `--help` stays fast."""

import argparse
import json
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from lawsmith.evals.arguments import POSITIVE_INTEGER, SECONDS, add_shared_options, get_time_limit, make_number_type
from lawsmith.evals.benchmarks import BENCHMARK_MODULES, get_benchmark_summary, run_benchmark
from lawsmith.tools.errors import InputError, require_extra

if TYPE_CHECKING:
    from lawsmith.evals.harness.records import EvalRecord, Setup

# Passed on to `lawsmith.discover`. A stored setup holds only text and booleans, so the second group is JSON-encoded.
DISCOVER_OPTIONS = (
    *("model", "base_url", "solver", "preset", "proposer"),
    *("initialiser", "analysis", "structures", "additive", "without", "api_key_env", "describe"),
)
JSON_OPTIONS = ("model_option", "max_calls", "max_tokens", "share_rows")
LLM_OPTIONS = ("model", "base_url", "api_key_env", *JSON_OPTIONS)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """Declare the arguments of `lawsmith eval` on `parser`."""
    # The name decides which options are valid, so `run` parses the rest.
    parser.add_argument(
        "name",
        metavar="SUITE",
        help="a suite from `list`, SUITE:GROUP or a directory with a suite.toml; `list`; `report`; or a benchmark "
        "from `list`, which has its own --help",
    )
    parser.add_argument("remainder", nargs=argparse.REMAINDER, metavar="...", help="more suites, or results to report")
    _add_suite_options(parser)


def run(args: argparse.Namespace) -> None:
    """Run the suites, the subcommand or the benchmark that `args` names."""
    require_extra("evals", "pebble", "matplotlib", "h5py", "psutil")
    parser = argparse.ArgumentParser(prog="lawsmith eval")
    _add_suite_options(parser)
    if args.name in BENCHMARK_MODULES:
        if any(getattr(args, option) != default for option, default in vars(parser.parse_args([])).items()):
            raise InputError(f"A benchmark's options go after its name: lawsmith eval {args.name} --help")
        run_benchmark(args.name, args.remainder)
        return
    parser.add_argument("operands", nargs="*", metavar="SUITE")
    args = parser.parse_intermixed_args(args.remainder, args)
    {"list": _list_evals, "report": _report_results}.get(args.name, _evaluate_suites)(args)


def _add_suite_options(parser: argparse.ArgumentParser) -> None:
    add_shared_options(parser.add_argument, "out")

    add = parser.add_argument_group("rows").add_argument
    add_shared_options(add, "rows", "noise", "seeds", "every")
    add("--rms-noise", type=make_number_type(float, 0), default=0.0, metavar="X", help="train on y + X*rms(y)*gauss")
    add("--names", action="store_true", help="show the real column names, instead of x0, x1, ...")
    add("--official", type=Path, metavar="FILE", help="take rows from LLM-SRBench's lsr_bench_data.hdf5")

    add = parser.add_argument_group("method", "Each case gets one core and, by default, 10 seconds.").add_argument
    add_shared_options(add, "method", "time", "jobs", "peer_python")
    add("--label", help="the method's name in reports, to tell two versions apart")
    add("--timeout", type=SECONDS, metavar="S", help="count a miss after S seconds (default: 2*time + 30)")
    add("--cluster", metavar="ADDRESS", help="a Dask scheduler whose workers take the cases, one for each thread")

    add = parser.add_argument_group("lawsmith").add_argument
    add_shared_options(add, "rounds", "model", "base_url", "api_key_env", "model_option", "share_rows")
    add_shared_options(add, "no_named_laws")
    add("--max-calls", type=POSITIVE_INTEGER, metavar="N", help="the maximum of calls to the model for each case")
    add("--max-tokens", type=POSITIVE_INTEGER, metavar="N", help="the maximum of tokens for each case")
    add("--describe", action="store_const", const=True, help="tell what each case measured; implies --names")
    add("--paired", action="store_true", help="also run each case without the model, and compare")
    add("--solver", help="a solver's name, or module:object")
    add("--preset", choices=["paper", "llm-sr"], help="the loop as it was published, or its baseline")
    add("--proposer", metavar="MODULE:OBJECT", help="a proposer of your own")
    add("--no-initialiser", dest="initialiser", action="store_const", const=False, help="ablation: no first solve")
    add("--no-analysis", dest="analysis", action="store_const", const=False, help="ablation: no corrections")
    add("--no-library", dest="structures", action="store_const", const=False, help="ablation: no structures")
    add("--additive", action="store_const", const=True, help="ablation: f(x) + g(x) instead of g(f(x), x)")
    add("--without", metavar="PART,...", help="ablation: parts of the search to switch off (see docs/engine.md)")

    add = parser.add_argument_group("report").add_argument
    add("--plot", type=Path, metavar="FILE", help="draw laws found against time (.png, .svg or .pdf)")
    add("--baseline", metavar="CONTENDER", help="compare the others with this one (default: the best on each suite)")
    add("--groups", action="store_true", help="a row for each group of a suite")
    add("--misses", action="store_true", help="list the cases that were missed, with law and answer")
    add("--rescore", action="store_true", help="score the saved answers again first")


def _list_evals(args: argparse.Namespace) -> None:
    from lawsmith.evals.datasets.suites import list_suite_names, load_suite

    for suite in list_suite_names():
        cases = load_suite(suite)
        groups = sorted({case.source.group for case in cases})
        print(f"{suite:15} {len(cases):3} cases  {' '.join(groups)}".rstrip())
    for name in BENCHMARK_MODULES:
        print(f"{name:15} {get_benchmark_summary(name)}")


def _evaluate_suites(args: argparse.Namespace) -> None:
    from rich.console import Console
    from rich.progress import MofNCompleteColumn, Progress

    from lawsmith.evals.datasets.suites import is_held_out, load_suite
    from lawsmith.evals.harness.report import format_report
    from lawsmith.evals.harness.runner import run_cases

    setup = _build_setup(args)
    suites = [load_suite(suite, names=setup.names, official=setup.official) for suite in (args.name, *args.operands)]
    cases = list({(case.suite, case.name): case for suite in suites for case in suite[:: args.every]}.values())
    setups = [setup]
    if args.paired:
        if not args.model or args.preset or args.solver == "model":
            raise InputError("--paired needs --model, and a search that can run without it.")
        options = {name: value for name, value in setup.options.items() if name not in LLM_OPTIONS}
        setups.append(setup.model_copy(update={"options": options}))
    run_setup = partial(
        run_cases,
        cases,
        seed_count=args.seeds,
        job_count=args.jobs,
        timeout=args.timeout or (2 * setup.time + 30 if setup.time else None),
        peer_python=args.peer_python,
        cluster_address=args.cluster,
    )
    record_stream, records = (record for item in setups for record in run_setup(item, args.out)), []
    console = Console(stderr=True, markup=False, highlight=False, soft_wrap=True)
    columns = (*Progress.get_default_columns(), MofNCompleteColumn())
    with Progress(*columns, console=console, transient=True, disable=not console.is_terminal) as progress:
        for record in progress.track(record_stream, total=len(cases) * args.seeds * len(setups), description="Cases"):
            records.append(record)
            console.print(f"{record.suite}: one more done" if is_held_out(record.suite) else _format_outcome(record))
    console.print(f"Results are in {args.out}. Compare them with: lawsmith eval report {args.out}")
    baseline = setups[-1].contender if args.paired else None
    print(format_report(records, baseline=baseline, groups=args.groups, misses=args.misses))


def _report_results(args: argparse.Namespace) -> None:
    from lawsmith.evals.harness.records import read_records
    from lawsmith.evals.harness.report import format_report

    paths = [Path(path) for path in args.operands] or [args.out]
    files = [file for path in paths for file in ([path] if path.is_file() else sorted(path.glob("*.jsonl")))]
    if args.rescore:
        from lawsmith.evals.harness.runner import rescore_file

        for file in files:
            rescore_file(file)
    records = [record for file in files for record in read_records(file)]
    if not records:
        raise InputError(f"No results in {', '.join(map(str, paths))}. Make some with: lawsmith eval strogatz")
    print(format_report(records, baseline=args.baseline, groups=args.groups, misses=args.misses))
    if args.plot:
        from lawsmith.evals.harness.plot import plot_recovery

        plot_recovery(records, args.plot)


def _build_setup(args: argparse.Namespace) -> "Setup":
    from lawsmith.evals.harness.records import Setup

    # The order of the options is part of a result file's name.
    options = {name: getattr(args, name) for name in DISCOVER_OPTIONS if getattr(args, name) is not None}
    options |= {name: json.dumps(getattr(args, name)) for name in JSON_OPTIONS if getattr(args, name) is not None}
    options |= {} if args.named_laws else {"named_laws": False}
    return Setup(
        method=args.method,
        label=args.label,
        time=args.time if args.preset else get_time_limit(args),
        rounds=args.rounds,
        options=options,
        noise=args.noise,
        rms_noise=args.rms_noise,
        rows=args.rows,
        names=args.names or bool(args.describe),
        official=args.official.resolve() if args.official else None,
    )


def _format_outcome(record: "EvalRecord") -> str:
    prefix = f"{Path(record.suite).name} {record.case} seed {record.seed}:"
    if record.answer is None or record.error:
        return f"{prefix} miss, {record.error}"
    outcome = {True: "exact", False: "miss", None: "no known law"}[record.score.exact]
    return f"{prefix} {outcome}, NMSE {record.score.test.nmse:.1e}, {record.answer.seconds:.1f} s"
