# Blender's module has wheels for Python 3.11 and 3.13. Each is tried, as pyenv has commands for versions that are off.
PYTHON ?= $(shell for name in python3.11 python3.13; do $$name -c "" 2>/dev/null && echo $$name && exit; done; echo python3)
BIN := .venv/bin
LIBRARIES = $$($(BIN)/python -c "from blender_scenes.session import SYSTEM_PACKAGES; print(SYSTEM_PACKAGES)")

.PHONY: dataset test test-full lint benchmark model gallery

dataset: .venv/installed  ## pass options as ARGS="--subjects 2 --per-subject 50"
	$(BIN)/generate-dataset $(ARGS)

test: .venv/installed-dev
	$(BIN)/pytest -n auto -m "not full"

test-full: .venv/installed-dev .venv/referees/installed
	$(BIN)/pytest -n auto

lint: .venv/installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

benchmark: .venv/installed
	$(BIN)/python benchmarks/speed.py $(ARGS)

model: .venv/installed
	$(BIN)/python -m blender_scenes.equid
	$(BIN)/python -m blender_scenes.bird

gallery: .venv/installed-dev
	$(BIN)/python docs/make_pictures.py
	$(BIN)/python benchmarks/morphometrics.py --picture docs/pictures/morphometrics.webp

.venv/installed: pyproject.toml
	test -x $(BIN)/pip || $(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --editable .
	@# Only root can add system libraries. Anyone else is told the command when Blender is first needed.
	@if $(BIN)/python -c "import bpy" 2>&1 | grep -q "shared object" && [ "$$(id -u)" = 0 ] && command -v apt-get; then \
		apt-get update -qq && apt-get install -qq --yes --no-install-recommends $(LIBRARIES); fi
	@touch $@

.venv/installed-dev: .venv/installed
	$(BIN)/pip install --quiet --editable ".[cluster,dev,morphometrics,train]"
	@# The viewer's tests drive a browser.
	@if ! command -v "$${GREVY_CHROMIUM:-chromium}" >/dev/null && ! command -v google-chrome >/dev/null \
		&& [ "$$(id -u)" = 0 ] && command -v apt-get; then \
		apt-get update -qq && apt-get install -qq --yes --no-install-recommends chromium fonts-dejavu-core; fi
	@touch $@

# Others' programs that read our exports or repeat our statistics. Python's get their own environment, as bpy 4.5 holds
# ours to NumPy 1.26.
.venv/referees/installed: Makefile | .venv/installed
	$(BIN)/python -m venv $(@D)
	$(@D)/bin/pip install --quiet "sleap-io>=0.9.5"
	@if ! command -v npm >/dev/null && [ "$$(id -u)" = 0 ] && command -v apt-get; then \
		apt-get update -qq && apt-get install -qq --yes --no-install-recommends nodejs npm; fi
	npm install --silent --no-audit --no-package-lock --prefix $(@D) gltf-validator@2.0.0-dev.3.10
	@if ! Rscript -e "library(phytools)" >/dev/null 2>&1 && [ "$$(id -u)" = 0 ] && command -v apt-get; then \
		apt-get update -qq && apt-get install -qq --yes --no-install-recommends r-cran-phytools; fi
	@touch $@
