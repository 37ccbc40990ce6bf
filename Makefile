PYTHON ?= python3
BIN := .venv/bin
READY := .venv/ready

.PHONY: run test lab lint site notebooks

run: $(READY)
	$(BIN)/zslcore run

test: $(READY)
	$(BIN)/pytest --nbval

lab: $(READY)
	$(BIN)/jupyter lab notebooks

lint: $(READY)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

site: $(READY)
	$(BIN)/python scripts/build_site.py site

# The only target that rewrites committed files: the notebooks' outputs, their stored results and figures/.
notebooks: $(READY)
	$(BIN)/python scripts/refresh_notebooks.py

$(READY): pyproject.toml constraints.txt
	$(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --quiet --constraint constraints.txt --editable ".[dev,dask,site]"
	touch $@
