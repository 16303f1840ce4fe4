ENV := $(CURDIR)/build/env
PYTHON := $(ENV)/bin/python
SERVICES := $(CURDIR)/build/services
ENGINES := $(CURDIR)/build/engines
CONDA := $(firstword $(foreach tool,micromamba mamba conda,$(shell command -v $(tool))))
CPP_FILES = $(shell find include src python tests -name '*.h' -o -name '*.cc')

export PATH := $(ENV)/bin:$(PATH)
# Lets every checkout share one compiler cache.
export CCACHE_BASEDIR := $(CURDIR)
export CCACHE_NOHASHDIR := 1
export CCACHE_COMPILERCHECK := content
export CMAKE_BUILD_PARALLEL_LEVEL ?= $(shell nproc)

.PHONY: build services demo test test-engines lint format bench clean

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

services: build/services/.ready

build/services/.ready: tests/services/environment.yml
	$(if $(CONDA),,$(error calve needs micromamba, mamba or conda on PATH))
	rm -rf $(SERVICES)
	$(CONDA) env create --quiet --yes --prefix $(SERVICES) --file $<
	PATH="$(SERVICES)/bin:$$PATH" npm install --global --prefix $(SERVICES) --ignore-scripts \
		--silent --no-audit --no-fund azurite@3.35.0
	CGO_ENABLED=0 GOBIN=$(SERVICES)/bin $(SERVICES)/bin/go install \
		github.com/fsouza/fake-gcs-server@v1.56.1
	touch $@

build/engines/.ready: tests/services/jvm/environment.yml
	$(if $(CONDA),,$(error calve needs micromamba, mamba or conda on PATH))
	rm -rf $(ENGINES)
	$(CONDA) env create --quiet --yes --prefix $(ENGINES) --file $<
	touch $@

# conda-forge's JDK would ignore the certificate authorities that the system trusts.
build/engines/jars/.ready: build/engines/.ready $(wildcard tests/services/jvm/jars/*.xml)
	rm -rf $(@D)
	JAVA_HOME=$(ENGINES)/lib/jvm $(ENGINES)/bin/mvn --batch-mode --quiet \
		$(addprefix -Djavax.net.ssl.trustStore=,$(wildcard /etc/ssl/certs/java/cacerts)) \
		--file tests/services/jvm/jars -Djars=$(ENGINES)/jars validate
	touch $@

demo: build
	@examples/demo.sh build/demo

test: build services
	build/release/calve_tests --gtest_brief=1
	tools/on-loopback $(PYTHON) -m pytest -n auto -m "not jvm"

test-engines: build services build/engines/jars/.ready
	tools/on-loopback $(PYTHON) -m pytest -m jvm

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

bench: build services build/engines/jars/.ready
	tools/on-loopback $(PYTHON) -m bench $(BENCH)

clean:
	rm -rf build
