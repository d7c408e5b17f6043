PYTHON ?= python3
BIN := .venv/bin

.PHONY: install demo test lint docs lock

# A service's user cannot write bytecode into the checkout, and would compile the source again for every run.
install: .venv/installed
	$(BIN)/python -m compileall -q data_schemas forecasting pipelines fieldcast

demo: install
	$(BIN)/fieldcast demo

test: install
	$(BIN)/pytest -n 2 --dist loadfile

lint: install
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

docs: install
	$(BIN)/cog -I docs -r docs/settings.md docs/commands.md

.venv/installed: requirements.lock pyproject.toml
	test -x $(BIN)/python || $(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --requirement requirements.lock
	$(BIN)/pip install --quiet --no-deps --editable .
	touch $@

# A local label such as +cpu is dropped so that the pin resolves on every index.
lock:
	$(BIN)/pip freeze --exclude-editable --exclude mlxtend | sed 's/+cpu$$//' > requirements.lock
