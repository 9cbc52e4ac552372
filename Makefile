PYTHON ?= python3
BIN := .venv/bin
INSTALL := $(BIN)/python -m pip install --quiet --constraint constraints.txt

.PHONY: install install-all demo ui test test-slow lint docs bench services constraints

install: .venv/.product

install-all: .venv/.extras

demo: .venv/.product
	$(BIN)/lake demo

ui: .venv/.product
	$(BIN)/lake --lake demo-lake ui

PYTEST := $(BIN)/pytest --numprocesses auto --maxprocesses 4 --dist loadfile --no-loadscope-reorder

test: .venv/.development
	$(PYTEST) -m 'not slow' $(ARGS)

# Tests that need a service, a large extra or the public data skip, and say why. .ci/run provides all of them.
test-slow: .venv/.development
	$(PYTEST) -m slow $(ARGS)

services: .venv/.development
	scripts/install-services
	scripts/start-services

lint: .venv/.development
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

docs: .venv/.product
	$(BIN)/python scripts/reference.py

bench: .venv/.development
	$(BIN)/python -m benchmarks $(ARGS)

# Pins what is installed now, but for tokenizers, whose release depends on whether transformers is there.
constraints: .venv/.extras
	$(BIN)/python -m pip list --format freeze --exclude-editable --exclude pip --exclude tokenizers \
		| sed 's/+.*//' > constraints.txt

$(BIN)/python:
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "Python 3.11 or later is needed: make PYTHON=python3.11")'
	$(PYTHON) -m venv .venv

.venv/.product: pyproject.toml constraints.txt | $(BIN)/python
	@echo "Installing into .venv, which takes a few minutes the first time."
	$(INSTALL) --editable .
	$(BIN)/python -m compileall -q lake_*
	@touch $@

.venv/.development: .venv/.product
	$(INSTALL) --editable '.[azure,dev,embeddings,gcs,images,kafka,postgres,ray,trafilatura]'
	$(BIN)/python scripts/image_models.py .venv/image-models
	@touch $@

# PyTorch is large, and KenLM needs a C++ compiler. transformers takes tokenizers back to 0.23, so 1.x is kept apart.
.venv/.extras: .venv/.development
	$(INSTALL) --editable '.[kenlm,neighbours,torch,transformers]'
	$(INSTALL) --no-deps --upgrade --target .venv/tokenizers-1 'tokenizers>=1'
	@touch $@
