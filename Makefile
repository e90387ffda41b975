PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin

.PHONY: run test lint bench validate clean

run: $(VENV)/base.done  ## Reproduce the Santa Fe study
	$(BIN)/fastqd reproduce santa-fe

test: lint  ## Lint, types and tests; then the kernels' tests again, with bounds checks
	$(BIN)/pytest -n 2
	NUMBA_BOUNDSCHECK=1 $(BIN)/pytest -n 2 -m kernels

lint: $(VENV)/dev.done
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

bench: $(VENV)/bench.done  ## Time fastqd beside its peers; LILGP is the path of a lil-gp ant binary
	$(BIN)/fastqd bench
	$(BIN)/python -m benchmarks.peers $(if $(LILGP),--lilgp "$(LILGP)")

validate: $(VENV)/base.done  ## Check full-size results against other programs' and the papers'
	$(BIN)/python -m benchmarks.validate

clean:
	rm -rf $(VENV) build dist .*_cache .hypothesis
	find . -name __pycache__ -prune -exec rm -rf {} +

$(BIN)/python:
	$(PYTHON) -m venv $(VENV)

$(VENV)/base.done: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet --editable .
	touch $@

$(VENV)/%.done: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet --editable '.[$*]'
	touch $@
