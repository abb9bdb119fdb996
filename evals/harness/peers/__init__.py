"""Operon and PySR as methods. Each runs `serve.py` in an environment of its own, in one long-lived process."""

import json
import os
import re
import shlex
import signal
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np

from lawsmith.evals.harness.records import Answer
from lawsmith.tools.array_types import Array
from lawsmith.tools.data.problem import Problem
from lawsmith.tools.errors import InputError

PEERS = ("operon", "pysr")


class Peer:
    def __init__(self, name: str, python: str | None) -> None:
        """Start the peer `name`. `python` is the command that starts its interpreter, by default this one."""
        self.name = name
        self.has_answered = False
        self.log = tempfile.TemporaryFile("w+", errors="replace")  # noqa: SIM115 (lives as long as the process)
        command = [
            *(shlex.split(python, posix=os.name != "nt") if python else [sys.executable]),
            str(Path(__file__).parent / "serve.py"),
        ]
        try:
            self.process = subprocess.Popen(
                [*command, name],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=self.log,
                text=True,
                start_new_session=True,
            )
        except OSError as error:
            raise InputError(f"Cannot start {command[0]!r}. Check --peer-python.") from error
        # The runner terminates a worker with SIGTERM. A surviving peer would use the next case's core.
        signal.signal(signal.SIGTERM, lambda *_: self._terminate_worker())

    def __call__(self, problem: Problem, *, time: float | None, seed: int) -> Answer:
        # Both peers start their constants near 1, and Operon works in float32, so give them columns near 1.
        scales = [_compute_scale(column) for column in problem.inputs.values()]
        y_scale = _compute_scale(problem.y)
        inputs = np.column_stack(list(problem.inputs.values())) / scales
        request = {"inputs": inputs.tolist(), "y": (problem.y / y_scale).tolist(), "time": time, "seed": seed}
        assert self.process.stdin and self.process.stdout
        try:
            print(json.dumps(request), file=self.process.stdin, flush=True)
            reply = json.loads(self.process.stdout.readline())
        except (OSError, ValueError) as error:
            if self.has_answered:
                self._terminate_worker()  # the runner counts a miss, and warms up a new worker with a new peer
            self.log.seek(0)
            last_log_line = self.log.read().strip().rpartition("\n")[2]
            raise InputError(
                f"{self.name} stopped ({last_log_line}). Is it installed where --peer-python points?"
            ) from error
        self.has_answered = True
        scaled_names = [
            name if scale == 1 else f"({name}/{scale!r})" for name, scale in zip(problem.variables, scales, strict=True)
        ]

        def restore_scales(text: str) -> str:
            text = re.sub(r"\bx(\d+)\b", lambda column: scaled_names[int(column[1])], text).replace("^", "**")
            return text if y_scale == 1 else f"{y_scale!r}*({text})"

        front = [restore_scales(text) for text in reply["front"]]
        return Answer(equation=restore_scales(reply["equation"]), front=front, seconds=reply["seconds"])

    def _terminate_worker(self) -> None:
        if self.process.poll() is None:
            if sys.platform == "win32":
                self.process.kill()
            else:
                os.killpg(self.process.pid, signal.SIGKILL)
        os._exit(1)


def _compute_scale(column: Array) -> float:
    """Return the power of ten nearest to the median magnitude of `column`, or 1 if that is already of order 1."""
    magnitude = float(np.median(np.abs(column)))
    return 1.0 if magnitude == 0 or 0.03 < magnitude < 30 else 10.0 ** round(np.log10(magnitude))
