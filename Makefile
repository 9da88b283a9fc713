PYTHON ?= python3
BIN := $(CURDIR)/.venv/bin
export PATH := $(BIN):$(PATH)
export VIRTUAL_ENV := $(CURDIR)/.venv

# All but `encoders`: PyTorch is gigabytes, and serves one export.
PINNED_EXTRAS := train czi vsi s3 cluster dev

.PHONY: run test lint install pins project

run: install
	test -d data || "$(BIN)/steadyslide" demo data
	"$(BIN)/dvc" repro
	"$(BIN)/steadyslide" measure data/slides/synthetic_11_p16.ndpi --marker p16 --epithelium models/best --out results/demo
	@"$(BIN)/steadyslide" results

test: install
	"$(BIN)/pytest" --numprocesses 2 --dist worksteal

lint: install
	"$(BIN)/ruff" check .
	"$(BIN)/ruff" format --check .
	"$(BIN)/mypy"
	"$(BIN)/lint-imports"

install: .venv/installed

# Bytecode is compiled now because TensorFlow otherwise takes 15 s to import.
.venv/installed: requirements.txt pyproject.toml package-lock.json
	test -d .venv || $(PYTHON) -m venv .venv
	test -x "$(BIN)/uv" || "$(BIN)/python" -m pip install --quiet --constraint requirements.txt uv
	"$(BIN)/uv" pip install --quiet --compile-bytecode --requirement requirements.txt --editable .
	touch $@

pins: install
	"$(BIN)/uv" pip compile --quiet --universal --python-version 3.11 $(PINNED_EXTRAS:%=--extra %) --no-header --no-annotate pyproject.toml --output-file requirements.txt

# The checkout is the demo project: its files come from the templates that `init` uses.
project: install
	"$(BIN)/python" -c "from steadyslide.pipeline import scaffold; scaffold.write_checkout_files()"
