PYTHON ?= python3
BIN := .venv/bin
INSTALL := $(BIN)/python -m pip install --quiet --constraint requirements.lock --editable

.PHONY: demo test lint benchmark install deep lock

demo: install
	$(BIN)/vladdask demo

test: .venv/dev
	$(BIN)/pytest --numprocesses 2 --dist loadfile

lint: .venv/dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports --no-cache

benchmark: .venv/dev
	rm -rf benchmark.zarr
	$(BIN)/python -m benchmarks.whole_run --keep benchmark.zarr
	$(BIN)/python -m benchmarks.kernels
	$(BIN)/python -m benchmarks.svm benchmark.zarr --classes 2
	$(BIN)/python -m benchmarks.search
	$(BIN)/python -m benchmarks.inputs

install: .venv/base

deep: .venv/deep

# Needs uv. One file pins every platform and every supported Python.
lock:
	uv pip compile pyproject.toml --all-extras --universal --python-version 3.11 \
		--no-annotate --no-header --quiet --output-file requirements.lock

$(BIN)/python:
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "Python 3.11 or later is needed: make PYTHON=python3.11")'
	$(PYTHON) -m venv .venv

.venv/base: pyproject.toml requirements.lock | $(BIN)/python
	$(INSTALL) .
	@touch $@

.venv/dev .venv/deep: pyproject.toml requirements.lock | $(BIN)/python
	$(INSTALL) '.[$(@F)]'
	@touch $@ .venv/base
