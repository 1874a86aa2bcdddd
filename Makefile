PYTHON ?= python3
BIN := .venv/bin

.PHONY: demo test lint bench docs

demo: .venv/.core
	$(BIN)/kenyon suite examples/demo.toml --out results/demo --jobs 2

test: .venv/.dev
	OMP_NUM_THREADS=1 $(BIN)/pytest -q --numprocesses 2 --dist worksteal

# mypy and the import rules need the folders under their import names, which only a real install gives.
lint: .venv/.dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	rm -rf build
	$(BIN)/pip install --quiet --no-deps --no-compile --target build/installed .
	cd build/installed && ../../$(BIN)/mypy --config-file ../../pyproject.toml --cache-dir ../../.mypy_cache kenyon
	cd build/installed && ../../$(BIN)/lint-imports --no-cache ../../pyproject.toml

bench: .venv/.dev
	$(BIN)/python benchmarks/run.py $(TOPICS)

# The manual comes first, since the board links to it only if it is there.
docs: .venv/.dev
	$(BIN)/python docs/build_results.py
	$(BIN)/mkdocs build --strict
	$(BIN)/kenyon board --all --html build/site >/dev/null

$(BIN)/python:
	$(PYTHON) -m venv .venv

.venv/.core: pyproject.toml | $(BIN)/python
	$(BIN)/pip install --quiet --no-compile --editable .
	touch $@

.venv/.dev: pyproject.toml | $(BIN)/python
	$(BIN)/pip install --quiet --editable '.[dev]'
	touch $@ .venv/.core
