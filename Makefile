PYTHON ?= python3
BOARD ?= icebreaker
BIN := .venv/bin
READY := .venv/ready

.PHONY: setup demo test lint sim golden formal bitstream bench

setup: $(READY)

$(READY): pyproject.toml constraints.txt
	test -x $(BIN)/python || $(PYTHON) -m venv .venv
	$(BIN)/pip install --constraint constraints.txt --editable ".[fpga,cluster,datasets,gpu,dsec,sim,dev]"
	touch $@

demo: $(READY)
	$(BIN)/spikesieve run --out out/demo

test: $(READY)
	$(BIN)/pytest --numprocesses auto

lint: $(READY)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

sim: $(READY)
	$(BIN)/spikesieve sim $(if $(RECORDING),"$$RECORDING") $(FLAGS)

golden: $(READY)
	$(BIN)/python tests/golden/generate.py

formal: $(READY)
	$(BIN)/python -m spikesieve_sim.formal

bitstream: $(READY)
	$(BIN)/spikesieve build --board $(BOARD) --out build/$(BOARD) $(FLAGS)
