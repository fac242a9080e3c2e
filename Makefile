PYTHON ?= python3
INSTALL = -m pip install --quiet --disable-pip-version-check

.PHONY: demo test lint bench

demo: .venv/core
	.venv/bin/bookcast demo

test: .venv/dev
	.venv/bin/pytest -n auto --maxprocesses 4

lint: .venv/dev
	.venv/bin/ruff check
	.venv/bin/ruff format --check
	.venv/bin/mypy
	.venv/bin/lint-imports

bench: .venv-bench/peers
	.venv-bench/bin/python -m benchmarks
	.venv-bench/bin/python -m benchmarks.commands

.venv/core: pyproject.toml constraints.txt
	$(PYTHON) -m venv .venv
	.venv/bin/python $(INSTALL) -c constraints.txt -e .
	touch $@

.venv/dev: .venv/core
	.venv/bin/python $(INSTALL) -c constraints.txt -e '.[dev]'
	touch $@

# hftbacktest needs an older NumPy, so the peers have an environment of their own.
.venv-bench/peers: pyproject.toml benchmarks/requirements.txt
	$(PYTHON) -m venv .venv-bench
	.venv-bench/bin/python $(INSTALL) -r benchmarks/requirements.txt -e '.[databento,explain,live]'
	touch $@
