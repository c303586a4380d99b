PYTHON ?= python3
BIN := .venv/bin
PYTEST = -m pytest -n 3 --dist loadfile --no-loadscope-reorder $(ARGS)

.PHONY: demo test coverage lowest lint format lock bench dist

demo: .venv/product  ## Set everything up, and run the demo
	$(BIN)/cleanstage demo

test: .venv/tools  ## Run the tests; ARGS="tests/checks -x" narrows them
	$(BIN)/python $(PYTEST)

coverage: .venv/tools  ## The tests, with branch coverage of the host and the guest
	$(MAKE) test ARGS="--cov --cov-report=term:skip-covered $(ARGS)"

lowest: .venv/product  ## The tests, with each dependency at the lowest version that is declared
	$(BIN)/uv venv --quiet --clear --seed --python $(BIN)/python .venv/lowest
	$(BIN)/uv pip compile --quiet --resolution lowest-direct --all-extras pyproject.toml > .venv/lowest/pins
	$(BIN)/uv pip install --quiet --python .venv/lowest --requirement .venv/lowest/pins --group dev --editable .
	.venv/lowest/bin/python $(PYTEST)

lint: .venv/tools  ## Style, types and the direction of imports
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy --strict src
	$(BIN)/lint-imports

format: .venv/tools
	$(BIN)/ruff check --fix .
	$(BIN)/ruff format .

lock: .venv/product  ## Pin every dependency again, after a change to pyproject.toml
	$(BIN)/uv pip compile --quiet --universal --python-version 3.11 --no-header --no-annotate \
		--all-extras --group dev pyproject.toml --output-file requirements.lock

bench: .venv/tools
	$(BIN)/python benchmarks/speed.py $(ARGS)

dist: .venv/product  ## Build the wheel and the sdist
	$(BIN)/uv build

.venv/product: pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --constraint requirements.lock --editable .
	$(BIN)/python -m compileall -q src
	touch $@

.venv/tools: .venv/product requirements.lock
	$(BIN)/pip install --quiet --requirement requirements.lock
	touch $@
