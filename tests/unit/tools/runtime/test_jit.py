import ast
import subprocess
import sys

from lawsmith.tools.runtime.jit import TOOLS_DIRECTORY, list_kernel_sources
from lawsmith.tools.runtime.kernel_loading import load_kernels


def test_a_second_process_loads_the_kernels_and_compiles_nothing():
    load_kernels()
    script = """
import lawsmith
from lawsmith.tools.runtime.kernel_loading import load_kernels
load_kernels(print)
print(round(lawsmith.fit({"x": [1, 2, 3], "y": [2, 8, 18]}, "y", "a*x**b").constants["b"].value, 6))
"""
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == "2.0\n"


def list_imported_values(source):
    """Yield the file of each constant and each module that `source` imports from `tools`."""
    for node in ast.parse(source.read_text(encoding="utf-8")).body:
        if isinstance(node, ast.ImportFrom) and node.module.startswith("lawsmith.tools"):
            module = TOOLS_DIRECTORY.joinpath(*node.module.split(".")[2:])
            for alias in node.names:
                if alias.name.isupper():
                    yield module.with_suffix(".py")
                elif (submodule := module / f"{alias.name}.py").exists():
                    yield submodule


def test_the_cache_key_covers_every_value_that_a_kernel_file_imports():
    sources = set(list_kernel_sources())
    imported = {path for source in sources for path in list_imported_values(source)}
    assert TOOLS_DIRECTORY / "search" / "hyperparameters.py" in imported
    assert imported <= sources


def test_the_cache_key_omits_files_that_only_call_kernels():
    assert TOOLS_DIRECTORY / "search" / "island.py" not in list_kernel_sources()
