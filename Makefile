PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
# Outside references that ask for an old pandas but run on the new one, so they come without it.
REFERENCES := 'lifelines>=0.30' 'dcurves>=1.1'

.PHONY: demo test lint test-oldest benchmark clean

demo: $(VENV)/installed
	$(BIN)/steelyard demo

test: $(VENV)/installed-test $(VENV)/references
	$(BIN)/python -m pytest -n auto --dist loadfile

lint: $(VENV)/installed-lint
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

# The tests again, with each dependency at the lower bound that pyproject.toml states.
test-oldest: $(VENV)/installed
	$(BIN)/pip install --quiet uv
	$(BIN)/uv venv --quiet --clear --python $(BIN)/python $(VENV)-oldest
	$(BIN)/uv pip install --quiet --compile-bytecode --python $(VENV)-oldest --resolution lowest-direct --editable '.[test]'
	$(BIN)/uv pip install --quiet --python $(VENV)-oldest --no-deps $(REFERENCES)
	NUMBA_CACHE_DIR=$(VENV)-oldest/kernels $(VENV)-oldest/bin/python -m pytest -n auto --dist loadfile

# make benchmark TABLES=folder
benchmark: $(VENV)/installed-benchmark $(VENV)/references
	$(BIN)/python -m benchmarks.quality $(TABLES)

clean:
	rm -rf $(VENV) $(VENV)-oldest build dist

$(VENV)/installed: pyproject.toml
	$(PYTHON) -m venv $(VENV)
	$(BIN)/pip install --quiet --editable .
	touch $@

$(VENV)/references: $(VENV)/installed
	$(BIN)/pip install --quiet --no-deps $(REFERENCES)
	touch $@

$(VENV)/installed-%: $(VENV)/installed
	$(BIN)/pip install --quiet --editable '.[$*]'
	touch $@
