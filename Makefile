# `make demo` and `make test` each install what they need, into .venv.
PYTHON ?= python3
BIN := .venv/bin
# pip compiles what it installs, but not an editable install.
COMPILE := $(BIN)/python -m compileall -q core simulator stream_app

.PHONY: demo test lint test-packages test-programs

demo: .venv/has-product
	$(BIN)/topowatch demo

test:
	$(MAKE) --no-print-directory --jobs 2 test-packages test-programs
	OPENBLAS_NUM_THREADS=1 OMP_NUM_THREADS=1 $(BIN)/pytest -n 2 --dist loadgroup

# After lint, so that only one pip writes to .venv at a time.
test-packages: lint
	$(MAKE) --no-print-directory .venv/has-bnn

test-programs:
	scripts/install-test-tools
	scripts/kafka-broker --fetch

lint: .venv/has-dev
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports

$(BIN)/pip:
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11))' || \
		{ echo "topowatch needs Python 3.11 or later; name one with PYTHON=python3.12" >&2; exit 1; }
	$(PYTHON) -m venv .venv

.venv/has-product: pyproject.toml | $(BIN)/pip
	$(BIN)/pip install --quiet --disable-pip-version-check --editable .
	$(COMPILE)
	touch $@

.venv/has-%: pyproject.toml | $(BIN)/pip
	$(BIN)/pip install --quiet --disable-pip-version-check --editable '.[$*]'
	$(COMPILE)
	touch $@
