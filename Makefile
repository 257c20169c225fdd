PYTHON ?= python$(shell cat .python-version)
# The variable is for pyenv, which would otherwise obey .python-version.
COLAB_PYTHON ?= PYENV_VERSION=3.13 python3.13
PROFILE ?= quick
SEED ?= 0
BIN := .venv/bin

.PHONY: book notebooks test colab bench repository

book: .venv/.installed
	$(BIN)/python -m book.build --profile "$(PROFILE)" --chapter "$(CHAPTER)" --seed "$(SEED)"

# Whichever of a notebook and its text was edited last is copied to the other.
notebooks: PAIRS = notebooks/$(CHAPTER)*.ipynb
notebooks: .venv/.installed
	$(BIN)/jupytext --quiet --sync $(PAIRS)
	$(BIN)/ruff format --quiet $(PAIRS)
	$(BIN)/jupytext --quiet --sync $(PAIRS)

test: .venv/.installed
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	OMP_NUM_THREADS=1 $(BIN)/pytest -q --numprocesses 2 --dist loadfile

bench: .venv/.installed
	$(BIN)/python -m pip install --quiet --editable ".[bench]"
	$(BIN)/python -m benchmarks $(PARTS)

repository: .venv/.installed
	$(BIN)/python -m book.repository "$(URL)"

.venv/.installed: pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --quiet --editable ".[book,dev,onnx]"
	touch $@

# Colab's Python and libraries. Once this is made, the tests run the chapters in it.
colab: .venv/colab/.installed
.venv/colab/.installed: tests/colab.txt pyproject.toml
	$(COLAB_PYTHON) -m venv --clear $(@D)
	$(@D)/bin/python -m pip install --quiet --no-compile --requirement $< --editable ".[onnx]"
	$(@D)/bin/python -m ipykernel install --sys-prefix
	touch $@
