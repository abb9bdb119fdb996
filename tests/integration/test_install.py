"""What differs between a checkout and an installation."""

import json
import subprocess
import sys

import pytest

from lawsmith import InputError
from lawsmith.tools.errors import require_extra


@pytest.mark.parametrize(
    ("origin", "line"),
    [
        ({"url": "file:///src", "dir_info": {}}, 'pip install ".[ui]"'),
        ({"url": "file:///a.whl", "archive_info": {}}, 'pip install "lawsmith[ui] @ file:///a.whl"'),
        ({"url": "file:///src", "vcs_info": {"vcs": "git", "commit_id": "1f"}}, '[ui] @ git+file:///src@1f"'),
    ],
)
def test_missing_extra_message_names_the_installation_source(tmp_path, monkeypatch, origin, line):
    (record := tmp_path / "lawsmith-0.dist-info").mkdir()
    (record / "direct_url.json").write_text(json.dumps(origin), encoding="utf-8")
    monkeypatch.syspath_prepend(tmp_path)
    with pytest.raises(InputError) as error:
        require_extra("ui", "json", "no_such_module")
    assert str(error.value).endswith(line)


def test_kernel_runs_without_a_writable_cache(tmp_path, monkeypatch):
    # Only the cache directory in NUMBA_CACHE_DIR is tried, and that is a file.
    script = tmp_path / "script.py"
    source = "from lawsmith.tools.runtime.jit import entry_kernel\nprint(entry_kernel()(lambda: 7)())"
    script.write_text(source, encoding="utf-8")
    monkeypatch.setenv("NUMBA_CACHE_LOCATOR_CLASSES", "UserProvidedCacheLocator")
    monkeypatch.setenv("NUMBA_CACHE_DIR", str(script))
    assert subprocess.check_output([sys.executable, script], text=True) == "7\n"
