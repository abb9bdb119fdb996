"""Identifies the code that can read a checkpoint's arrays, or run a task on a cluster."""

import hashlib
from functools import cache
from pathlib import Path

from lawsmith import agent, memory, tools


@cache
def compute_source_hash() -> str:
    """Hash the search's source code. A version number would miss an edit, and the kernels check no bounds."""
    directories = [Path(package.__path__[0]) for package in (agent, memory, tools)]
    paths = [path for directory in directories for path in sorted(directory.rglob("*.py"))]
    return hashlib.sha256("".join(path.read_text(encoding="utf-8") for path in paths).encode()).hexdigest()[:16]
