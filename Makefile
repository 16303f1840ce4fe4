ENV := $(CURDIR)/build/env
PYTHON := $(ENV)/bin/python
CONDA := $(firstword $(foreach tool,micromamba mamba conda,$(shell command -v $(tool))))
CPP_FILES = $(shell find include src python tests -name '*.h' -o -name '*.cc')

export PATH := $(ENV)/bin:$(PATH)
# Lets every checkout share one compiler cache.
export CCACHE_BASEDIR := $(CURDIR)
export CCACHE_NOHASHDIR := 1
export CCACHE_COMPILERCHECK := content
export CMAKE_BUILD_PARALLEL_LEVEL ?= $(shell nproc)

.PHONY: build demo test lint format bench clean

build: build/env/.ready
	@test -f build/release/build.ninja || cmake --preset release --log-level=WARNING
	@cmake --build build/release
	@cmake --install build/release > /dev/null

build/env/.ready: environment.yml requirements-dev.txt
	$(if $(CONDA),,$(error calve needs micromamba, mamba or conda on PATH))
	rm -rf $(ENV) build/release
	$(CONDA) env create --quiet --yes --prefix $(ENV) --file environment.yml
	$(PYTHON) -m pip install --quiet --root-user-action=ignore -r requirements-dev.txt
	touch $@

demo: build
	@examples/demo.sh build/demo

test: build
	build/release/calve_tests --gtest_brief=1
	tools/on-loopback $(PYTHON) -m pytest -n auto

lint: build
	clang-format --dry-run --Werror $(CPP_FILES)
	ruff format --check --quiet
	ruff check --quiet
	mypy
	$(PYTHON) tools/check_layers.py
	$(PYTHON) tools/tidy.py build/release

format: build/env/.ready
	clang-format -i $(CPP_FILES)
	ruff check --fix-only --quiet
	ruff format --quiet

bench: build
	tools/on-loopback $(PYTHON) -m bench $(BENCH)

clean:
	rm -rf build
