PYTHON ?= python3
BIN := .venv/bin

.PHONY: demo test test-gpu check-gpu bench lint reference site

demo: .venv/.user
	$(BIN)/zoo demo

test: .venv/.dev
	$(BIN)/pytest -n 2 --dist loadfile

DEVICE ?= cuda
test-gpu: .venv/.dev
	ZOO_TEST_DEVICE=$(DEVICE) $(BIN)/pytest tests/test_device.py

# It installs nothing, so that it needs no network: it runs in .venv if there is one, and else in $(PYTHON).
check-gpu:
	$(or $(wildcard $(BIN)/python),$(PYTHON)) benchmarks/check_gpu.py $(ARGS)

bench: .venv/.user
	$(BIN)/python benchmarks/speed.py $(ARGS)

lint: .venv/.dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	@# mypy finds a package by its folder's name, and plugins/ is installed as zoo_plugins.
	mkdir -p build/typed && ln -sfn ../../plugins build/typed/zoo_plugins
	MYPYPATH=build/typed $(BIN)/mypy -p zoo -p zoo_plugins
	PYTHONPATH=build/typed $(BIN)/lint-imports

reference: .venv/.dev
	$(BIN)/python docs/reference.py

site: .venv/.dev
	$(BIN)/mkdocs build --strict

$(BIN)/python:
	$(PYTHON) -m venv .venv

.venv/.user: pyproject.toml | $(BIN)/python
	$(BIN)/pip install -e .
	touch $@

.venv/.dev: pyproject.toml | $(BIN)/python
	$(BIN)/pip install -e ".[dev]"
	touch $@ .venv/.user
