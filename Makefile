# Not the newest Python: h5py, which reads MATLAB 7.3 files, has no build for 3.15 yet.
PYTHON ?= python$(shell cat .python-version)
BIN := .venv/bin
READY := .venv/ready
# Idle BLAS threads sleep at once, as they do under the zslcore command.
export OPENBLAS_THREAD_TIMEOUT ?= 16

.PHONY: run test lab lint site check-site notebooks galleries

run: $(READY)
	$(BIN)/zslcore run

test: $(READY)
	$(BIN)/pytest --nbval

lab: $(READY)
	$(BIN)/jupyter lab --ServerApp.root_dir=. --LabApp.app_settings_dir=scripts/lab notebooks/00_start_here.ipynb

lint: $(READY)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

site: $(READY)
	rm -rf site
	$(BIN)/python scripts/build_site.py site

# Needs Chromium. It checks the site, and the pages of a run.
check-site: site
	rm -rf build/pages
	$(BIN)/zslcore run start_here sp_zsr your_own_data -o build/pages
	$(BIN)/python scripts/check_site.py site build/pages

# The only targets that rewrite committed files. This one: the notebooks' outputs, their stored runs and figures/.
notebooks: $(READY)
	$(BIN)/python scripts/refresh_notebooks.py

# This one: figures/photographs/ and data/sample/. It downloads the data and the models, and installs the deep extra.
galleries: $(READY)
	$(BIN)/python -m pip install --quiet --constraint constraints.txt --editable ".[deep]"
	$(BIN)/python scripts/make_galleries.py
	$(BIN)/python scripts/make_sample.py

$(READY): pyproject.toml constraints.txt
	$(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --quiet --constraint constraints.txt --editable ".[dev,dask,site]"
	touch $@
