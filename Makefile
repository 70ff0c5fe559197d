PYTHON ?= python3
BIN := .venv/bin
INSTALL ?= $(BIN)/pip install -q

.PHONY: demo test lint docs setup

demo: .venv/.local
	$(BIN)/consensus ask "A customer writes: 'I was charged twice for my subscription.' Which team should handle it?" --options shipping,billing,security

# Many tests start a process, and each would compile the source again where Python is told to cache nothing.
# Tests often wait for a server or a timer, so three workers fill two cores better than two do.
test: setup
	$(BIN)/python -m compileall -q consensus adapters faults
	$(BIN)/pytest -n 3 --dist worksteal

lint: setup
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/mypy tests/typed_usage.py
	$(BIN)/lint-imports

docs: setup
	$(BIN)/python scripts/reference.py
	$(BIN)/sphinx-build --quiet --fresh-env --fail-on-warning --nitpicky -c docs -d build/doctrees . site

setup: .venv/.dev

# One known build of torch for this checkout. The library itself accepts a range.
.venv/.local: pyproject.toml
	test -d .venv || $(PYTHON) -m venv .venv
	$(INSTALL) torch==2.13.0 -e '.[local]'
	touch $@

.venv/.dev: .venv/.local
	$(INSTALL) -e '.[dev]'
	touch $@
