ENV := $(CURDIR)/build/env
PYTHON := $(ENV)/bin/python
SERVICES := $(CURDIR)/build/services
ENGINES := $(CURDIR)/build/engines
TOOLS := $(CURDIR)/build/packaging
WEB := $(CURDIR)/build/release/web/node_modules
CONDA := $(firstword $(foreach tool,micromamba mamba conda,$(shell command -v $(tool))))
CPP_FILES = $(shell find bench examples include src python tests -name '*.h' -o -name '*.cc')
DUCKDB := $(shell sed -n 's/.*libduckdb=\([0-9.]*\).*/\1/p' environment.yml)
# The version of Python that the wheel is for. One wheel serves 3.12 and all later ones.
WHEEL_PYTHON ?= 3.12
OLD_PYTHON = $(filter 3.10 3.11,$(WHEEL_PYTHON))
WHEEL_TAG = $(if $(OLD_PYTHON),cp$(subst .,,$(OLD_PYTHON))-cp$(subst .,,$(OLD_PYTHON)),cp312-abi3)

export PATH := $(ENV)/bin:$(PATH)
# Lets every checkout share one compiler cache.
export CCACHE_BASEDIR := $(CURDIR)
export CCACHE_NOHASHDIR := 1
export CCACHE_COMPILERCHECK := content
export CMAKE_BUILD_PARALLEL_LEVEL ?= $(shell nproc)

# Makes the conda environment $1 anew, by the command $2.
define create
$(if $(CONDA),,$(error calve needs micromamba, mamba or conda on PATH))
rm -rf $1
$(CONDA) $2 --quiet --yes --prefix $1
endef

.PHONY: build services demo test test-engines simulate test-packages lint format bench package wheel archive conda clean
.PHONY: configure build-asan build-tsan test-asan test-tsan fuzz
.DELETE_ON_ERROR:

build: build/env/.ready configure
	@cmake --build build/release
	@cmake --install build/release > /dev/null

configure: build/env/conda-meta/history
	@test -f build/release/build.ninja || cmake --preset release --log-level=WARNING

# Enough to compile, without the packages of the tests. conda-forge's libduckdb has no headers, so
# they come from DuckDB's source package of the same version.
build/env/conda-meta/history: environment.yml
	$(call create,$(ENV),env create --file $<)
	rm -rf build/release build/asan build/tsan build/wheel*
	$(PYTHON) -m pip download --quiet --no-deps --no-binary duckdb --dest $(ENV) duckdb==$(DUCKDB)
	tar -xf $(ENV)/duckdb-$(DUCKDB).tar.gz -C $(ENV)/include --strip-components=5 \
		duckdb-$(DUCKDB)/external/duckdb/src/include
	touch $@

build/env/.ready: build/env/conda-meta/history requirements-dev.txt
	$(PYTHON) -m pip install --quiet --root-user-action=ignore -r requirements-dev.txt
	touch $@

services: build/services/.ready

build/services/.ready: tests/services/environment.yml
	$(call create,$(SERVICES),env create --file $<)
	PATH="$(SERVICES)/bin:$$PATH" npm install --global --prefix $(SERVICES) --ignore-scripts \
		--silent --no-audit --no-fund azurite@3.35.0 oidc-provider@9.16.1
	CGO_ENABLED=0 GOBIN=$(SERVICES)/bin $(SERVICES)/bin/go install \
		github.com/fsouza/fake-gcs-server@v1.56.1
	touch $@

build/engines/.ready: tests/services/jvm/environment.yml
	$(call create,$(ENGINES),env create --file $<)
	touch $@

# Nessie needs Java 21, and Trino 434 needs 17.
build/java21/.ready:
	$(call create,$(CURDIR)/$(@D),create --override-channels --channel conda-forge openjdk=21)
	touch $@

build/postgis/.ready:
	$(call create,$(CURDIR)/$(@D),create --override-channels --channel conda-forge postgis=3.6)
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
	tools/on-loopback build/release/calve_fuzz --inputs=1000
	tools/on-loopback $(PYTHON) -m pytest -n auto -m "not jvm"

test-engines: build services build/engines/jars/.ready build/java21/.ready build/postgis/.ready
	tools/on-loopback $(PYTHON) -m pytest -m jvm

test-packages: package
	CALVE_CONDA=$(CONDA) $(PYTHON) -m pytest tests/packages

# A larger cache for malloc saves a tenth of the time.
SEEDS ?= 1-100000
simulate: build
	GLIBC_TUNABLES=glibc.malloc.tcache_count=2000 build/release/calve_sim $(SEEDS)

# A sanitizer's build, installed in an environment that takes all else from build/env.
build/%/env/pyvenv.cfg: build/env/.ready
	mkdir -p $(@D)/bin
	ln -sf $(ENV)/bin/openssl $(if $(filter tsan,$*),$(PYTHON)) $(@D)/bin
	printf 'home = $(ENV)/bin\ninclude-system-site-packages = true\n' > $@

build/asan/env/bin/python: tests/sanitizers/python.cc build/asan/env/pyvenv.cfg
	g++ -fsanitize=address $< -Wl,--no-as-needed $(ENV)/lib/libpython3.*.so -o $@

build-asan: build/asan/env/bin/python
# Its Python module is the usual one.
build-tsan: build build/tsan/env/pyvenv.cfg
build-asan build-tsan: build-%:
	@test -f build/$*/build.ninja || cmake --preset $* --log-level=WARNING
	@cmake --build build/$* --target calve calve_tests $(if $(filter asan,$*),_core calve_fuzz)
	@cmake --install build/$* > /dev/null

test-asan test-tsan: test-%: build-% services
	tools/sanitized $* build/$*/calve_tests --gtest_brief=1
	tools/sanitized $* build/$*/env/bin/python -m pytest -n auto -m "not jvm and not memory" \
		--ignore=tests/sim $(if $(filter tsan,$*),--ignore=tests/python) $(TESTS)

fuzz: build-asan
	ASAN_OPTIONS=max_allocation_size_mb=1024:quarantine_size_mb=32:detect_stack_use_after_return=0 \
		tools/sanitized asan build/asan/calve_fuzz $(FUZZ)

lint: build
	clang-format --dry-run --Werror $(CPP_FILES)
	ruff format --check --quiet
	ruff check --quiet
	mypy
	cd web && $(WEB)/.bin/biome ci --colors=off --error-on-warnings
	ln -sfn $(WEB) web/node_modules && $(WEB)/.bin/tsc --project web
	$(PYTHON) tools/check_layers.py
	$(PYTHON) tools/check_names.py
	$(PYTHON) tools/check_imports.py
	$(PYTHON) tools/tidy.py build/release

format: build
	clang-format -i $(CPP_FILES)
	ruff check --fix-only --quiet
	ruff format --quiet
	cd web && $(WEB)/.bin/biome check --write

# The newest peers that the tests' environment cannot have.
build/peers/.ready: bench/requirements.txt build/env/conda-meta/history
	rm -rf $(@D)
	$(PYTHON) -m pip install --quiet --root-user-action=ignore --no-deps --target $(@D) -r $<
	touch $@

bench: build services build/engines/jars/.ready build/peers/.ready
	tools/on-loopback $(PYTHON) -m bench $(BENCH)

package: archive conda

build/packaging/.ready: packaging/environment.yml
	$(call create,$(TOOLS),env create --file $<)
	touch $@

# The headers of another Python than the one in environment.yml.
build/python%/.ready:
	$(call create,$(CURDIR)/$(@D),create --override-channels --channel conda-forge python=$*)
	touch $@

wheel: configure build/packaging/.ready $(OLD_PYTHON:%=build/python%/.ready)
	$(if $(OLD_PYTHON),,cmake --build build/release --target calve calve_duckdb calve_library _core)
	PATH="$(TOOLS)/bin:$$PATH" python packaging/make_wheel.py $(WHEEL_TAG)

archive: wheel
	$(PYTHON) packaging/make_archive.py

conda: build build/packaging/.ready
	PATH="$(TOOLS)/bin:$$PATH" python packaging/make_conda.py

clean:
	rm -rf build
