PYTHON ?= python3
BIN := .venv/bin

.PHONY: demo test docs speed

demo: .venv/core
	$(BIN)/thermogym demo --out demo

test: .venv/dev docs
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/pytest -n 2 --dist loadfile

docs: .venv/docs
	$(BIN)/mkdocs build

$(BIN)/python:
	$(PYTHON) -m venv .venv

.venv/core: pyproject.toml | $(BIN)/python
	$(BIN)/pip install --quiet -e .
	touch $@

.venv/docs: pyproject.toml | $(BIN)/python
	$(BIN)/pip install --quiet -e ".[docs]"
	touch $@ .venv/core

.venv/dev: pyproject.toml | $(BIN)/python
	$(BIN)/pip install --quiet torch==2.13.0 -e ".[rl,cluster,offline,multi-agent,onnx,dev,docs]"
	touch $@ .venv/core .venv/docs

speed: .venv/dev build/peers/installed
	$(BIN)/python benchmarks/speed.py --peers build/peers
	$(BIN)/python benchmarks/fleet_speed.py --peers build/peers

# Each peer needs an older Gymnasium, and so an environment of its own.
build/peers/installed:
	$(PYTHON) -m venv $(@D)/sustaingym && $(PYTHON) -m venv $(@D)/gymnax
	$(@D)/sustaingym/bin/pip install --quiet "sustaingym[building]==0.1.7" pvlib==0.11.2
	$(@D)/gymnax/bin/pip install --quiet gymnax==1.1.0
	$(PYTHON) -m venv $(@D)/citylearn
	$(@D)/citylearn/bin/pip install --quiet torch==2.13.0 "numpy<2" gymnasium==0.28.1 scikit-learn==1.2.2 pandas pyyaml simplejson platformdirs requests
	$(@D)/citylearn/bin/pip install --quiet --no-deps citylearn==3.0.2
	$(@D)/citylearn/bin/pip install --quiet --no-deps --target $(@D)/citylearn-data citylearn==2.1.2
	touch $@
