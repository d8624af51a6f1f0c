PYTHON ?= python3
BIN := .venv/bin
PARAMS ?= params/demo.toml
EXTRAS := $(shell sed -n '/extras_require/,/^\[/s/^\([a-z]*\) =.*/\1/p' setup.cfg | paste -sd, -)

.PHONY: run test lint setup compile bench docs

run: .venv/.base
	$(BIN)/python run_emulator.py $(PARAMS)

test: compile
	@! command -v npm >/dev/null || $(MAKE) --no-print-directory examples/javascript/node_modules
	$(BIN)/python -m pytest -n 2 --dist worksteal $(ARGS)

lint: setup
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

setup: .venv/.all

compile: setup
	$(BIN)/python setup.py --quiet build_ext --inplace
	$(BIN)/python -m compileall -q emulator

bench: compile
	$(BIN)/python -m benchmarks $(ARGS)

docs: .venv/.base
	$(BIN)/python docs/update.py

examples/javascript/node_modules: examples/javascript/package.json
	cd examples/javascript && npm install --silent --no-audit --no-fund
	touch $@

.venv/.base: setup.cfg
	test -x $(BIN)/python || $(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --quiet --editable .
	$(BIN)/python -m compileall -q emulator
	touch $@

.venv/.all: setup.cfg
	test -x $(BIN)/python || $(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --quiet --constraint constraints.txt --editable '.[$(EXTRAS)]'
	$(BIN)/python -m compileall -q emulator
	touch $@ .venv/.base
