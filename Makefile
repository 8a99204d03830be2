PYTHON ?= python3
BIN := .venv/bin
# Outside the checkout, because a host copies the whole checkout when it installs the plugin from it.
export GRAPHCYCLE_TEST_TOOLS ?= $(HOME)/.cache/graphcycle-dev
# With it, each pytest that a test starts would compile its plugins again.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: test quick lint demo bench soak docs tools

test:
	$(MAKE) -j2 lint tools
	$(BIN)/pytest -n 3 --dist worksteal

quick: .venv/dev
	$(BIN)/coverage erase
	$(BIN)/coverage run -m pytest -q tests/rules & rules=$$!; \
		$(BIN)/coverage run -m pytest -q -m quick tests/runs; runs=$$?; wait $$rules && exit $$runs
	$(BIN)/coverage combine -q
	$(BIN)/coverage report

lint: .venv/dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

demo: .venv/runtime
	$(BIN)/graphcycle demo

tools:
	sh tests/install-tools.sh

.venv/runtime: pyproject.toml plugin/requirements.txt
	$(PYTHON) -m venv .venv
	$(BIN)/pip install -q "$$(grep ^uv== requirements-dev.txt)"
	$(BIN)/uv pip install -q --python $(BIN)/python --compile-bytecode -r plugin/requirements.txt -e .
	touch $@

.venv/dev: .venv/runtime requirements-dev.txt
	$(BIN)/uv pip install -q --python $(BIN)/python --compile-bytecode -r requirements-dev.txt
	touch $@

bench: .venv/dev tools
	$(BIN)/python -m benchmarks

soak: .venv/dev tools
	$(BIN)/python -m benchmarks.soak

docs: .venv/runtime
	$(BIN)/python docs/generate.py
