PYTHON ?= python3
EXTRAS ?= demo,train,dev
TORCH_CPU_INDEX ?= https://download.pytorch.org/whl/cpu
PIP := .venv/bin/pip install --disable-pip-version-check
TORCH := $(shell grep '^torch==' constraints.txt)
STAMP := .venv/installed-$(EXTRAS)

.PHONY: install run test lint kills

install: $(STAMP)

# On Linux, plain torch is a CUDA build of several gigabytes. Without a GPU, look for the CPU build first.
$(STAMP): pyproject.toml constraints.txt
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "Parley needs Python 3.11 or newer. Name one, as in: make PYTHON=python3.12")'
	$(PYTHON) -m venv .venv
	@if [ "$$(uname)" = Linux ] && ! nvidia-smi >/dev/null 2>&1; then \
		$(PIP) --no-deps '$(TORCH)+cpu' 2>/dev/null \
		|| $(PIP) --no-deps --retries 1 --index-url $(TORCH_CPU_INDEX) '$(TORCH)' \
		|| echo "Found no CPU-only torch, so the full build is used."; \
	fi
	$(PIP) --constraint constraints.txt --editable '.[$(EXTRAS)]'
	@touch $@

run: install
	@if [ -n "$$DISCORD_TOKEN" ]; then exec .venv/bin/parley run; fi; \
	echo "DISCORD_TOKEN is not set, so this is the demo: the real bot and models in a simulated server."; \
	exec .venv/bin/parley demo

# Two workers with a thread each are quicker than one with two.
test: install
	OMP_NUM_THREADS=1 .venv/bin/pytest --numprocesses 2 --dist worksteal

lint: install
	.venv/bin/ruff check .
	.venv/bin/ruff format --check .
	.venv/bin/mypy
	.venv/bin/lint-imports

kills: install
	PARLEY_KILLS=150 .venv/bin/pytest -rP tests/bot/outbox/test_kills.py
