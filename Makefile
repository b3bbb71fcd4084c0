PYTHON ?= python3
BIN := .venv/bin
PIP := $(BIN)/python -m pip install --quiet --disable-pip-version-check --constraint constraints.txt
CORPORA := $(addprefix --corpus ,$(wildcard corpora/*.jsonl.gz corpora/*.yaml))
NPM := cd clients/typescript && PATH="$(CURDIR)/build/tools/bin:$$PATH" npm

.PHONY: run test quick lint format client client-types bench corpora check-corpora scores results

run: .venv/base.stamp  ## The main job, with the base install alone
	$(BIN)/policyeval run policies/flow_guard.cedar --corpus pairs

test: .venv/dev.stamp  ## Every test
	$(BIN)/pytest --quiet --numprocesses auto

quick: .venv/dev.stamp  ## Those that are not marked slow
	$(BIN)/pytest --quiet --numprocesses auto -m "not slow"

lint: .venv/dev.stamp  ## Style, types and layers
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports

format: .venv/dev.stamp
	$(BIN)/ruff format
	$(BIN)/policyeval fmt policies

client:  ## Install and lint the TypeScript client, with Node 22
	$(NPM) ci --silent --ignore-scripts
	$(NPM) run --silent lint

client-types: .venv/dev.stamp  ## Generate its types from the service's description
	$(BIN)/python -c 'import json, evaluator.service.openapi as o; print(json.dumps(o.description()))' \
	  | ($(NPM) run --silent types -- --output src/openapi.ts)

bench: .venv/dev.stamp  ## Every speed and scale ratio, against its target
	$(PIP) --editable '.[bench]'
	$(BIN)/python -m compileall -q evaluator
	$(BIN)/python -m benchmarks

corpora: .venv/dev.stamp  ## Rebuild the built corpora
	$(BIN)/policyeval corpus build --out corpora

check-corpora: .venv/dev.stamp  ## Rebuild them elsewhere, and fail on any difference
	$(BIN)/policyeval corpus build --check

scores: .venv/base.stamp  ## Add missing texts to the shipped tables
	for table in heuristic linear; do \
	  $(BIN)/policyeval detector score $$table $(CORPORA) --out scores/$$table.json || exit; \
	done

results: .venv/dev.stamp  ## Write the current figures into the docs
	POLICYEVAL_UPDATE_DOCS=1 $(BIN)/pytest --quiet tests/docs

$(BIN)/python:
	$(PYTHON) -m venv .venv

.venv/base.stamp: pyproject.toml constraints.txt | $(BIN)/python
	$(PIP) --editable .
	$(BIN)/python -m compileall -q evaluator
	touch $@

.venv/dev.stamp: .venv/base.stamp
	$(PIP) --editable '.[dev]'
	touch $@
