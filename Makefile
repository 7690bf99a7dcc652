PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
READY := $(VENV)/.ready
PYTEST := $(BIN)/pytest -n 2 --dist worksteal

export AWS_EC2_METADATA_DISABLED := true

.PHONY: demo test test-cold test-wheel lint bench chaos

demo: $(READY)
	$(BIN)/pairun demo

test: $(READY)
	bash tests/support/system_packages.sh
	$(PYTEST) $(ARGS)

test-cold: $(READY)
	PAIRUN_FORK=false $(PYTEST) tests/scenarios $(ARGS)

test-wheel: $(READY)
	$(BIN)/python -m tests.installed

# Both need root. The daemons, and the tests with them, run in private namespaces that have no route out.
.PHONY: test-docker test-kubernetes
test-docker test-kubernetes: test-%: $(READY)
	$(BIN)/python -m tests.support.container_tools $*
	$(BIN)/python -m tests.support.box $(BIN)/pytest -m $* -o timeout_func_only=true $(ARGS)

lint: $(READY)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports --no-cache --no-logo

bench: $(READY)
	$(BIN)/python -m tests.benchmarks

chaos: $(READY)
	$(BIN)/python -m tests.chaos $(ARGS)

$(READY): pyproject.toml constraints.txt $(wildcard pairun/guest/native/*.[ch])
	$(PYTHON) -m venv $(VENV)
	$(BIN)/python -m pip install --quiet --constraint constraints.txt --editable '.[dev]'
	$(BIN)/python -m compileall -q pairun  # under PYTHONDONTWRITEBYTECODE every run would compile anew
	touch $@

# Builds TF 1.12 on Python 3.6 and TF 1.15 on 3.7 under .tools/, and runs the tests that need them.
.PHONY: test-runtimes
test-runtimes: $(READY)
	$(PYTEST) -m runtimes $(ARGS)
