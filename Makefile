PYTHON ?= python$(shell cat .python-version)
VENV ?= .venv
BIN := $(VENV)/bin

.PHONY: run quick test test-all pytest bounds lint bench validate platforms clean

run: $(VENV)/base.done  ## Reproduce the Santa Fe study
	$(BIN)/fastqd reproduce santa-fe

# The fixtures cover both engines bit for bit. The rest are the tests that need few kernels and no other process.
QUICK_TESTS := tests/sweeps/test_format.py tests/sweeps/test_columns.py tests/sweeps/test_experiments.py \
	tests/sweeps/test_output.py tests/sweeps/test_writers.py tests/ant/test_inputs.py tests/analysis/test_statistics.py

quick: lint  ## Lint, types and the quickest tests
	$(BIN)/pytest --quiet --exitfirst $(QUICK_TESTS)

test: $(VENV)/dev.done  ## Lint, types and tests, and the kernels' tests again with bounds checks
	$(MAKE) --jobs 2 pytest bounds

test-all: test  ## Also the slowest tests, such as those that compile for other processors
	$(BIN)/pytest -n 2 -m slow

# Without bytecode, as under PYTHONDONTWRITEBYTECODE, each process that a test starts would compile the source again.
pytest: $(VENV)/dev.done
	$(BIN)/python -m compileall -q fastqd
	$(BIN)/pytest -n 2 --dist worksteal -m "not slow"

# Less optimisation compiles the checks sooner, and leaves the same indices to check.
bounds: lint
	NUMBA_BOUNDSCHECK=1 NUMBA_OPT=1 $(BIN)/pytest --quiet -m kernels

lint: $(VENV)/dev.done
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

bench: $(VENV)/bench.done  ## Time fastqd beside its peers; LILGP and FAST_MAP_ELITES are paths of their binaries
	$(BIN)/fastqd bench
	$(BIN)/python -m benchmarks.peers $(if $(LILGP),--lilgp "$(LILGP)") $(if $(FAST_MAP_ELITES),--fast-map-elites "$(FAST_MAP_ELITES)")
	$(BIN)/python -m benchmarks.evaluation jax

validate: $(VENV)/base.done  ## Check full-size results against other programs' and the papers'
	$(BIN)/python -m benchmarks.validate

# Each of these is a command that starts an emulated Python, which must import this checkout, pytest and hypothesis.
# `make platforms` skips one that is empty.
ARM_PYTHON ?=
WINDOWS_PYTHON ?=

platforms:  ## Test on Arm and on Windows
ifneq ($(ARM_PYTHON),)
	for fixture in tests/fixtures/*.h5; do $(ARM_PYTHON) -m fastqd replay $$fixture || exit 1; done
endif
ifneq ($(WINDOWS_PYTHON),)
	$(WINDOWS_PYTHON) -m pytest -o faulthandler_timeout=900 \
		tests/test_any_system.py tests/sweeps/test_format.py
endif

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
