PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin

# A strict editable install links each file, which is what lets mypy and import-linter follow the
# folders' mapping onto `lawsmith`. So it is made again whenever a file is added or removed.
INSTALL := $(BIN)/pip install --quiet --no-compile --constraint constraints.txt --config-settings editable_mode=strict --editable
FILES := $(shell find agent evals interfaces memory prompts tools -type f -not -path '*/__pycache__/*' | sort | cksum | cut -d' ' -f1)
INSTALLED := $(VENV)/installed-$(FILES)

# Nothing is compiled at install time, so without bytecode each process would compile every library that it imports.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: demo test lint kernels format

demo: $(INSTALLED)
	$(BIN)/python examples/demo.py

test: $(INSTALLED)-dev
	@$(MAKE) --no-print-directory -j2 lint kernels
	$(BIN)/pytest --numprocesses auto --maxprocesses 8 --dist worksteal

# Once, and not in each of pytest's workers.
kernels: $(INSTALLED)-dev
	$(BIN)/python -c 'from lawsmith.tools.runtime.kernel_loading import ensure_kernels; ensure_kernels()'

lint: $(INSTALLED)-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

format: $(INSTALLED)-dev
	$(BIN)/ruff check --fix .
	$(BIN)/ruff format .

$(BIN)/pip:
	$(PYTHON) -m venv $(VENV)

$(INSTALLED): pyproject.toml constraints.txt | $(BIN)/pip
	@echo "Installing lawsmith into $(VENV). The first time takes a minute or two."
	@rm -f $(VENV)/installed-*
	$(INSTALL) .
	@touch $@

$(INSTALLED)-dev: pyproject.toml constraints.txt | $(BIN)/pip
	@rm -f $(VENV)/installed-*
	$(INSTALL) '.[dev]'
	@touch $(INSTALLED) $@
