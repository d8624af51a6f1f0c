PYTHON ?= python3
BIN := .venv/bin
PARAMS ?= params/demo.toml
EXTRAS := $(shell sed -n '/extras_require/,/^\[/s/^\([a-z]*\) =.*/\1/p' setup.cfg | paste -sd, -)
BUILD_TOOLS := $(shell sed -n '/^requires = /{s/.*\[//;s/\]//;s/", /" /g;p;}' pyproject.toml)
LOWEST := $(shell sed -n '/^install_requires/,/^$$/s/>=/==/p' setup.cfg)
# These installs leave the engine to `make compile`.
INSTALL := EMULATOR_ENGINE=interpreted $(BIN)/python -m pip install --quiet --disable-pip-version-check
# Where .ci/schedulers puts kube-scheduler and pybatsim.
export PATH := $(CURDIR)/.venv/schedulers/bin:$(PATH)

.PHONY: run test test-lowest lint setup compile bench docs
.NOTPARALLEL:

run: .venv/.base
	$(BIN)/python run_emulator.py $(PARAMS)
	@test -d emulator/_compiled || \
		echo 'The engine ran interpreted. `make compile` makes it twice as fast, and needs a C compiler.'

test: setup compile
	@! command -v npm >/dev/null || $(MAKE) --no-print-directory examples/javascript/node_modules
	$(BIN)/python -m pytest -n 2 --dist worksteal $(ARGS)

test-lowest: build/lowest/.installed
	PYTHONPATH=$(CURDIR) PYTHONDONTWRITEBYTECODE= PYTHONPYCACHEPREFIX=$(CURDIR)/build/lowest/bytecode \
		EMULATOR_ENGINE=interpreted build/lowest/bin/python tests/lowest_versions.py

lint: setup
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

setup: .venv/.all

compile: .venv/.build-tools $(if $(PYTHONDONTWRITEBYTECODE),.venv/.bytecode)
	$(BIN)/python setup.py --quiet build_ext --inplace
	@$(BIN)/python -m compileall -q emulator

bench: setup compile
	$(BIN)/python -m benchmarks $(ARGS)

docs: .venv/.base
	$(BIN)/python docs/update.py

examples/javascript/node_modules: examples/javascript/package.json
	@echo "Installing the JavaScript client's dependencies"
	@cd examples/javascript && npm install --silent --no-audit --no-fund
	@touch $@

$(BIN)/python:
	@echo "Creating .venv"
	@$(PYTHON) -m venv .venv

# Without --no-compile, pip would byte-compile all of pandas, scipy and plotly before the first run.
.venv/.base: setup.cfg | $(BIN)/python
	@echo "Installing the emulator and its dependencies into .venv (about a minute)"
	@$(INSTALL) --no-compile --editable .
	@$(BIN)/python -m compileall -q emulator
	@touch $@

.venv/.all: setup.cfg | $(BIN)/python
	@echo "Installing the emulator with every extra into .venv (some minutes: torch is large)"
	@$(INSTALL) --constraint constraints.txt --editable '.[$(EXTRAS)]'
	@$(BIN)/python -m compileall -q emulator
	@touch $@ .venv/.base

build/lowest/.installed: setup.cfg
	@echo "Installing the lowest version of each dependency into build/lowest"
	@$(PYTHON) -m venv --clear build/lowest
	@build/lowest/bin/python -m pip install --quiet --disable-pip-version-check --no-compile $(LOWEST)
	@touch $@

.venv/.build-tools: pyproject.toml | .venv/.base
	@echo "Installing Cython and setuptools into .venv"
	@$(INSTALL) $(BUILD_TOOLS)
	@touch $@

# Where Python may not write bytecode, every command would compile its imports again. As in pip, a
# file that does not compile is no error: packages ship some for other versions of Python.
.venv/.bytecode: .venv/.base
	@echo "Byte-compiling the dependencies"
	@$(BIN)/python -W ignore -m compileall -qq -j 0 .venv/lib || true
	@touch $@
