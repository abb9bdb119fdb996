"""Run a method over cases, in worker processes that isolate crashes and hangs."""

import time
import uuid
from collections.abc import Iterator, Sequence
from concurrent.futures import BrokenExecutor, Executor, ThreadPoolExecutor, as_completed
from contextlib import ExitStack, contextmanager
from functools import partial
from pathlib import Path

import numpy as np

from lawsmith.evals.datasets.case import Case
from lawsmith.evals.datasets.formula import parse_formula
from lawsmith.evals.datasets.suites import load_suite
from lawsmith.evals.harness.methods import Method, load_method
from lawsmith.evals.harness.processes import get_process_group, stop_processes
from lawsmith.evals.harness.records import Answer, EvalRecord, Setup, get_results_path, read_records, write_records
from lawsmith.evals.harness.scoring import score_answer
from lawsmith.tools.data.problem import Problem
from lawsmith.tools.errors import InputError

WARM_UP_SECONDS = 1.0

_method: Method | InputError  # in a worker: loaded once, and reused for every case


def run_cases(
    cases: Sequence[Case],
    setup: Setup,
    output_directory: Path,
    *,
    seed_count: int = 1,
    job_count: int = 1,
    timeout: float | None = None,
    peer_python: str | None = None,
    cluster_address: str | None = None,
) -> Iterator[EvalRecord]:
    """Yield a record for each case and seed: first the saved ones, then the others as they complete.

    Args:
        cases: the cases to run.
        setup: the method and the data conditions.
        output_directory: where result files are read and written.
        seed_count: each case runs with the seeds below this.
        job_count: the number of cases that run at once.
        timeout: the seconds after which a case counts as a miss.
        peer_python: the command that starts a peer's interpreter.
        cluster_address: a Dask scheduler whose workers run the cases.
    """
    try:
        output_directory.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise InputError(f"Cannot write results in {output_directory}: {error.strerror}.") from error
    files = {case.suite: get_results_path(output_directory, case.suite, setup) for case in cases}
    saved = {suite: read_records(file) if file.exists() else [] for suite, file in files.items()}
    completed = {(record.suite, record.case, record.seed): record for records in saved.values() for record in records}
    requested = {(case.suite, case.name, seed): (case, seed) for seed in range(seed_count) for case in cases}
    yield from (completed[key] for key in requested if key in completed)
    missing = [trial for key, trial in requested.items() if key not in completed]
    if not missing:
        return

    job_id = uuid.uuid4().hex
    with _open_executor(job_id, job_count, cluster_address) as executor:
        run_trial = partial(_run_trial_in_process, job_id, setup, timeout, peer_python)
        for future in as_completed(executor.submit(run_trial, case, seed) for case, seed in missing):
            record = future.result()
            saved[record.suite].append(record)
            write_records(files[record.suite], saved[record.suite])
            yield record


def rescore_file(file: Path) -> None:
    """Score the answers in `file` again with the current metrics, without searching."""
    records = read_records(file)
    if records:
        suite, setup = records[0].suite, records[0].setup
        cases = {case.name: case for case in load_suite(suite, names=setup.names, official=setup.official)}
        if unknown_cases := {record.case for record in records} - set(cases):
            raise InputError(
                f"{file} has answers to cases that {suite} no longer has: {', '.join(sorted(unknown_cases))}."
            )
        write_records(
            file,
            [
                _create_record(cases[old.case], old.seed, setup, old.answer, old.error, old.wall_seconds)
                for old in records
            ],
        )


@contextmanager
def _open_executor(job_id: str, job_count: int, address: str | None) -> Iterator[Executor]:
    with ExitStack() as stack:
        if address is None:
            executor: Executor = stack.enter_context(ThreadPoolExecutor(job_count))
        else:
            from lawsmith.agent.dask_executor import DaskExecutor

            executor = cluster = stack.enter_context(DaskExecutor(address, job_count))
            stack.callback(cluster.run_on_workers, stop_processes, job_id)
        stack.callback(stop_processes, job_id)
        yield executor


def _run_trial_in_process(
    job_id: str, setup: Setup, timeout: float | None, peer_python: str | None, case: Case, seed: int
) -> EvalRecord:
    from pebble import ProcessExpired

    try:
        initializer = partial(_start_worker, setup, peer_python)
        return get_process_group(job_id).call_function(_run_trial, [case, setup, seed], timeout, initializer)
    except BrokenExecutor as error:  # no case is at fault, so none may be recorded as a miss
        raise InputError(f"A worker died between cases, or while {setup.method} warmed up.") from error
    except TimeoutError:
        return _create_record(case, seed, setup, None, f"No answer within {timeout:g} s")
    except ProcessExpired as error:
        return _create_record(case, seed, setup, None, f"The process died with code {error.exitcode}")


def _start_worker(setup: Setup, peer_python: str | None) -> None:
    """Load the method and run it once, so that imports and compilation are not timed in any case."""
    global _method
    a, b = np.random.default_rng(0).uniform(1, 3, (2, 100))
    try:
        _method = load_method(setup, peer_python)
        _method(Problem({"x0": a, "x1": b}, a * np.sin(b) + 0.5), time=WARM_UP_SECONDS, seed=0)
    except InputError as error:
        _method = error
    except (Exception, SystemExit) as error:  # if this were raised here, the pool would replace the worker for ever
        _method = InputError(f"{setup.method} failed on its warm-up problem. {_format_exception(error)}")


def _run_trial(case: Case, setup: Setup, seed: int) -> EvalRecord:
    if isinstance(_method, InputError):
        raise _method
    problem = case.tables(setup.rows, setup.noise, seed, setup.rms_noise).train
    answer, failure = None, None
    start = time.perf_counter()
    try:
        reply = _method(problem, time=setup.time, seed=seed)
        answer = Answer(equation=reply) if isinstance(reply, str) else Answer.model_validate(reply)
        parse_formula(answer.equation, case.variables)  # so that the record gives the reason for an invalid answer
    except (Exception, SystemExit) as error:  # any exception counts as the method's miss
        failure = _format_exception(error)
    wall_seconds = time.perf_counter() - start
    if answer and answer.seconds is None:
        answer = answer.model_copy(update={"seconds": wall_seconds})
    return _create_record(case, seed, setup, answer, failure, wall_seconds)


def _create_record(
    case: Case,
    seed: int,
    setup: Setup,
    answer: Answer | None,
    error: str | None = None,
    wall_seconds: float | None = None,
) -> EvalRecord:
    return EvalRecord(
        suite=case.suite,
        case=case.name,
        group=case.source.group,
        seed=seed,
        setup=setup,
        answer=answer,
        error=error,
        wall_seconds=wall_seconds,
        score=score_answer(answer, case, case.tables(setup.rows, setup.noise, seed, setup.rms_noise)),
    )


def _format_exception(error: BaseException) -> str:
    return f"{type(error).__name__}: {error}"
