"""The exception for invalid user input, and the check for an optional dependency that is not installed."""

import json
from importlib.util import find_spec


class InputError(ValueError):
    """Invalid input. Its message names the value and the fix, and is shown without a traceback."""


def require_extra(extra: str, *modules: str) -> None:
    """Raise InputError, with the command that installs `extra`, unless all of `modules` can be imported."""
    for module in modules:
        if find_spec(module) is None:
            raise InputError(format_missing_extra_message(module, extra))


def format_missing_extra_message(module: str, extra: str) -> str:
    """Return the message that `module` is missing, with the command that installs `extra`."""
    # Double quotes are the only kind that every platform's shell accepts.
    if source := _get_install_source():
        return f'This needs {module}. Install the extra: pip install "lawsmith[{extra}] @ {source}"'
    return f'This needs {module}. Install the extra, in lawsmith\'s directory: pip install ".[{extra}]"'


def _get_install_source() -> str | None:
    """Return the git URL or the wheel that pip installed from, or None if it installed from a directory."""
    from importlib.metadata import distributions

    distribution = next(iter(distributions(name="lawsmith")), None)
    origin = json.loads((distribution and distribution.read_text("direct_url.json")) or "{}")
    if vcs := origin.get("vcs_info"):
        return f"{vcs['vcs']}+{origin['url']}@{vcs['commit_id']}"
    return origin["url"] if "archive_info" in origin else None
