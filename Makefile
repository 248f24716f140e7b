PYTHON ?= $(shell command -v python$$(cat .python-version) || echo python3)
BIN := .venv/bin
PROGRAMS := tests/programs
INSTALL := $(BIN)/pip install --quiet --constraint constraints.txt --editable

.PHONY: bytecode demo test test-package test-models test-programs lint

demo: .venv/.local
	$(BIN)/skillratchet demo

test: test-package test-models test-programs

# As an install would. Where Python may not write them, each of the tests' processes compiles anew.
bytecode: .venv/.dev
	$(BIN)/python -m compileall -q -x shipped src

test-package: bytecode
	$(BIN)/pytest -m "not model and not programs" --numprocesses 2 --dist loadgroup

test-models: bytecode
	$(BIN)/pytest -m model -p no:cacheprovider

test-programs: bytecode $(PROGRAMS)/node_modules
	$(PROGRAMS)/offline $(BIN)/pytest -m programs -p no:cacheprovider

lint: .venv/.dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

$(PROGRAMS)/node_modules: $(PROGRAMS)/package.json
	cd $(PROGRAMS) && npm install --no-package-lock --no-audit --no-fund --no-update-notifier --ignore-scripts
	node $@/@anthropic-ai/claude-code/install.cjs
	touch $@

$(BIN)/pip:
	$(PYTHON) -m venv .venv

.venv/.%: pyproject.toml constraints.txt | $(BIN)/pip
	$(INSTALL) '.[$*]'
	touch $@
