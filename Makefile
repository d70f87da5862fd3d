PYTHON ?= python3
BIN := .venv/bin

.PHONY: demo test

demo: .venv/core
	$(BIN)/thermogym demo --out demo

test: .venv/dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/pytest -n 2 --dist loadfile

$(BIN)/python:
	$(PYTHON) -m venv .venv

.venv/core: pyproject.toml | $(BIN)/python
	$(BIN)/pip install --quiet -e .
	touch $@

.venv/dev: pyproject.toml | $(BIN)/python
	$(BIN)/pip install --quiet torch==2.13.0 -e ".[rl,dev]"
	touch $@ .venv/core
