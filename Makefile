BIN := .venv/bin
PYTHON ?= python3
# The pool tests mostly wait for daemons, so there are more workers than cores.
WORKERS ?= 6
# An installed poolbot has its bytecode. Without it, every process takes twice as long to start.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: demo test test-slack quick lint soak bench docs programs

demo: .venv/installed
	@exec $(BIN)/poolbot demo $(OPTIONS)

test: lint programs
	$(BIN)/pytest -n $(WORKERS) --dist worksteal -m "not soak" tests

quick: lint
	$(BIN)/pytest -q -n 2 --dist worksteal -m "not slow and not soak" tests

lint: .venv/installed-dev
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports --no-logo

# The only target that contacts Slack. docs/architecture.md says what it needs.
test-slack: .venv/installed-dev
	$(BIN)/pytest -s --real-slack tests/slack/test_contract.py

soak: .venv/installed-dev programs
	$(BIN)/pytest -n $(WORKERS) --dist worksteal -m soak tests

bench: .venv/installed-dev
	$(BIN)/python -m tests.bench $(ONLY)

# Rewrites the files that are made from the code. A test fails while they are out of date.
docs: .venv/installed-dev
	$(BIN)/python -m tests.generated

programs:
	@for program in chromium ip faketime; do PATH="$$PATH:/usr/sbin" command -v $$program >/dev/null || { \
		sudo=$$([ "$$(id -u)" = 0 ] || echo sudo); $$sudo apt-get update -qq && \
		$$sudo apt-get install -y -qq --no-install-recommends chromium iproute2 faketime; exit; }; done

.venv/installed: pyproject.toml constraints.txt
	@echo "Installing poolbot into .venv"
	@$(PYTHON) -m venv .venv
	@$(BIN)/pip install --quiet --no-compile --constraint constraints.txt --editable .
	@touch $@

.venv/installed-dev: .venv/installed
	$(BIN)/pip install --quiet --constraint constraints.txt --editable ".[dev]"
	@touch $@
