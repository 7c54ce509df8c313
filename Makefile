PYTHON ?= python3
VENV ?= .venv
BIN = $(VENV)/bin
SHARED ?= ../shared

.PHONY: demo test lint bench

demo: $(VENV)/.base
	$(BIN)/spanwatch demo

test: $(VENV)/.dev
	OMP_NUM_THREADS=1 $(BIN)/pytest --numprocesses auto --maxprocesses 4 --dist loadfile

# mypy and import-linter need the packages in their installed shape, under spanwatch/.
lint: $(VENV)/.dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	rm -rf build/shape && mkdir -p build/shape
	cp -R spanwatch experiments build/shape/
	cp -R classic_cv features classifiers build/shape/spanwatch/
	cd build/shape && $(abspath $(BIN))/mypy --config-file ../../pyproject.toml -p spanwatch -p experiments
	cd build/shape && PYTHONPATH=. $(abspath $(BIN))/lint-imports --no-logo ../../pyproject.toml

bench: $(VENV)/.dev build/peers/.installed
	$(BIN)/python -m experiments.benchmarks.run $(SHARED) --peers build/peers/bin/python

$(BIN)/python:
	$(PYTHON) -m venv $(VENV)

$(VENV)/.base: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet --editable .
	touch $@

$(VENV)/.dev: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet --editable ".[dev,cluster,deep]"
	touch $@

# ultralytics is AGPL and brings another OpenCV, so the peers get an environment of their own.
build/peers/.installed: experiments/benchmarks/peers.txt
	$(PYTHON) -m venv build/peers
	build/peers/bin/python -m pip install --quiet --requirement $<
	touch $@
