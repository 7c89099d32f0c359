PYTHON ?= python3
CONSTRAINTS ?= constraints.txt
MARKS := not slow
BIN := .venv/bin
INSTALL := $(BIN)/python -m pip install --quiet $(addprefix --constraint ,$(CONSTRAINTS))

.PHONY: demo test test-spawn lint bench install cpu-torch lock

demo: .venv/.demo
	$(BIN)/calotype demo

test: install
	$(BIN)/pytest --numprocesses auto --maxprocesses 4 --dist worksteal -m "$(MARKS)" $(ARGS)

test-spawn:
	PYTHONPATH=$(CURDIR)/tests/spawn $(MAKE) test MARKS=

lint: install
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

bench: install
	$(BIN)/python -m benchmarks $(ARGS)

install: .venv/.all

# That index lacks the pinned versions of PyTorch's dependencies. The next install brings them.
cpu-torch: | $(BIN)/python
	$(INSTALL) --no-deps --index-url https://download.pytorch.org/whl/cpu torch torchvision

lock:
	$(BIN)/python scripts/lock.py

$(BIN)/python:
	$(PYTHON) -m venv .venv

.venv/.demo: pyproject.toml $(CONSTRAINTS) | $(BIN)/python
	$(INSTALL) --editable .
	touch $@

.venv/.all: pyproject.toml $(CONSTRAINTS) | $(BIN)/python
	$(INSTALL) --editable '.[bench,mlflow,onnx,wandb,web,dev]'
	touch $@ .venv/.demo
