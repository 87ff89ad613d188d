PYTHON ?= python3
BIN := "$(CURDIR)/.venv/bin"
SOURCE := app procedures calibration lab sims drivers firmware physics

.PHONY: demo test pytest lint types bench results timings campaign

demo: .venv/installed
	$(BIN)/lightloop demo

test: .venv/installed
	$(MAKE) --jobs --no-print-directory lint types pytest

# Many tests start Python anew, so bytecode is kept.
pytest: .venv/installed
	PYTHONDONTWRITEBYTECODE= OMP_NUM_THREADS=1 $(BIN)/pytest --numprocesses 2 --dist worksteal

lint: .venv/installed
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .

# mypy finds the namespace only through a folder of that name; `mypy -p lightloop` would check nothing.
types: .venv/installed
	folder=$$(mktemp -d) && trap 'rm -r "$$folder"' EXIT && cd "$$folder" && ln -s "$(CURDIR)" lightloop && \
	$(BIN)/mypy --config-file lightloop/pyproject.toml --cache-dir "$(CURDIR)/.mypy_cache" \
		--explicit-package-bases $(addprefix lightloop/,$(SOURCE))

bench: .venv/installed
	@$(BIN)/python benchmarks/run.py $(ARGS)

results: .venv/installed
	$(BIN)/python benchmarks/results.py rings fit acquire radar training

timings: .venv/installed
	$(BIN)/python benchmarks/results.py run sweeps limits commands

campaign: .venv/installed
	$(BIN)/python benchmarks/campaign.py

.venv/installed: pyproject.toml constraints.txt
	$(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --quiet $(PIP_OPTIONS) -c constraints.txt -e ".[dev]"
	touch $@
