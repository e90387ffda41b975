PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin

.PHONY: run quick test lint bench validate platforms clean

run: $(VENV)/base.done  ## Reproduce the Santa Fe study
	$(BIN)/fastqd reproduce santa-fe

# The fixtures cover both engines bit for bit. The rest are the tests that need few kernels and no other process.
QUICK_TESTS := tests/sweeps/test_format.py tests/sweeps/test_columns.py tests/sweeps/test_experiments.py \
	tests/sweeps/test_output.py tests/sweeps/test_writers.py tests/ant/test_inputs.py tests/analysis/test_statistics.py

quick: lint  ## Lint, types and the quickest tests
	$(BIN)/pytest --quiet --exitfirst $(QUICK_TESTS)

test: lint  ## Lint, types and tests; then the kernels' tests again, with bounds checks
	$(BIN)/pytest -n 2
	NUMBA_BOUNDSCHECK=1 $(BIN)/pytest -n 2 -m kernels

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

# Each of these is a command that starts Python, and `make platforms` skips those that are empty. It installs the
# dependencies for the first two. The others, such as emulators, must bring them, and also pytest and hypothesis.
OLDEST_PYTHON ?= python3.11
NEWEST_PYTHON ?= python3.14
ARM_PYTHON ?=
WINDOWS_PYTHON ?=
PLATFORMS ?= build/platforms
TEST_TOOLS := grimp h5netcdf hypothesis playwright pytest xarray

platforms:  ## Test with the lowest versions of the dependencies, on the newest Python, on Arm and on Windows
ifneq ($(OLDEST_PYTHON),)
	$(OLDEST_PYTHON) -m venv $(PLATFORMS)/floors
	sed -nE '/^dependencies/,/^cluster/s/.*"([a-z0-9]+)>=([0-9.]+).*/\1==\2/p' pyproject.toml > $(PLATFORMS)/floors.txt
	$(PLATFORMS)/floors/bin/python -m pip install --quiet -c $(PLATFORMS)/floors.txt --editable '.[cluster]' $(TEST_TOOLS)
	$(PLATFORMS)/floors/bin/python -m pytest
endif
ifneq ($(NEWEST_PYTHON),)
	$(NEWEST_PYTHON) -m venv $(PLATFORMS)/newest
	$(PLATFORMS)/newest/bin/python -m pip install --quiet --editable '.[cluster]' $(TEST_TOOLS)
	$(PLATFORMS)/newest/bin/python -m pytest
endif
ifneq ($(ARM_PYTHON),)
	for fixture in tests/fixtures/*.h5; do $(ARM_PYTHON) -m fastqd replay $$fixture || exit 1; done
endif
ifneq ($(WINDOWS_PYTHON),)
	PYTHONPATH="$(CURDIR)" $(WINDOWS_PYTHON) -m pytest -o faulthandler_timeout=900 \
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
