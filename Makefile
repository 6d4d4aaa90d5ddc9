# The front door. Each target installs what it needs into a user cache, without root.
CACHE := $(or $(XDG_CACHE_HOME),$(HOME)/.cache)/cowl
export COWL_CACHE := $(CACHE)
export COWL_ENV := $(CACHE)/env
export CCACHE_DIR ?= $(CACHE)/ccache

CMAKE := $(COWL_ENV)/bin/cmake
PYTHON := $(CACHE)/venv/bin/python
WITH_JAVA := JAVA_HOME="$(CACHE)/java/home" PATH="$(CACHE)/java/home/bin:$(CACHE)/java/bin:$$PATH"
SETUP := bash scripts/setup.sh
JOBS ?= $(shell nproc)
TEST_JOBS ?= 2
CXX_FILES = $(shell find $(wildcard cli examples include python src tests) -name '*.cc' -o -name '*.h')

.PHONY: cowl everything configure test soak fuzz tsan lint format demo bench wheel test-packages clean
.NOTPARALLEL:

cowl: configure
	"$(CMAKE)" --build --preset release -j $(JOBS) --target cowl cowl_library

# The command, the examples and the test programs.
everything: configure
	"$(CMAKE)" --build --preset release -j $(JOBS)

configure:
	@$(SETUP) toolchain
	@test -f build/release/build.ninja || "$(CMAKE)" --preset release

# ARGS goes to pytest, which also runs the C++ test programs: make test ARGS="-m 'not spark and not soak'"
test: everything
	@$(SETUP) test spark
	$(WITH_JAVA) "$(PYTHON)" -m pytest --numprocesses $(TEST_JOBS) --dist loadgroup --timeout 1500 $(ARGS)

soak: everything
	@$(SETUP) test spark
	$(WITH_JAVA) "$(PYTHON)" -m pytest -m soak $(ARGS)

# A wheel in dist/ for the Python of WHEEL_PYTHON, built by the system's g++. cmake/wheel.cmake says from what.
WHEEL_PYTHON ?= python3
wheel:
	@$(SETUP) toolchain
	@command -v $${CXX:-g++} >/dev/null || { echo "make wheel needs the system's g++, version 12 or later" >&2; exit 1; }
	rm -f dist/cowl-*.whl
	PATH="$$PATH:$(COWL_ENV)/bin" CMAKE_BUILD_PARALLEL_LEVEL=$(JOBS) \
	  "$(COWL_ENV)/bin/python" -m pip --python "$$(command -v $(WHEEL_PYTHON))" wheel --no-deps --verbose --wheel-dir dist .

# Installs the wheel, and the repository's last commit through pip, into new virtual environments.
test-packages: wheel
	@$(SETUP) test
	WHEEL_PYTHON="$(WHEEL_PYTHON)" "$(PYTHON)" -m pytest -m package tests/packages $(ARGS)

# Mutates stored bytes under ASan and UBSan. A failure prints the ARGS that repeat it.
fuzz: ARGS ?= --seed $(shell date +%s) --rounds 50000
fuzz:
	@$(SETUP) toolchain
	@test -f build/sanitize/build.ninja || "$(CMAKE)" --preset sanitize
	"$(CMAKE)" --build --preset sanitize -j $(JOBS) --target fuzz
	build/sanitize/tests/fuzz/fuzz $(ARGS)

# Arrow is not instrumented, so what happens inside it is left out, and its memory must come from malloc.
tsan: ARGS ?= --gtest_filter='Threads*:Race*:Local*:*Replay*'
tsan:
	@$(SETUP) toolchain
	@test -f build/tsan/build.ninja || "$(CMAKE)" --preset tsan
	"$(CMAKE)" --build --preset tsan -j $(JOBS) --target faults_test
	ARROW_DEFAULT_MEMORY_POOL=system TSAN_OPTIONS=ignore_noninstrumented_modules=1 build/tsan/tests/faults_test $(ARGS)

demo: cowl
	@$(SETUP) demo
	@"$(PYTHON)" examples/demo.py build/release/cowl build/demo

# make bench ARGS="orders --engines cowl,delta"
bench: cowl
	"$(CMAKE)" --build --preset release -j $(JOBS) --target cowl_python
	@$(SETUP) bench spark
	$(WITH_JAVA) "$(PYTHON)" -m bench $(ARGS)

# It builds first, because some headers are generated. FILES narrows clang-tidy's work.
lint: everything
	@$(SETUP) lint
	@"$(COWL_ENV)/bin/clang-format" --dry-run --Werror $(CXX_FILES)
	"$(PYTHON)" -m ruff format --check --quiet
	"$(PYTHON)" -m ruff check
	"$(PYTHON)" -m mypy
	"$(PYTHON)" scripts/layers.py
	"$(PYTHON)" scripts/tidy.py $(FILES)

format:
	@$(SETUP) toolchain lint
	@"$(COWL_ENV)/bin/clang-format" -i $(CXX_FILES)
	"$(PYTHON)" -m ruff format --quiet

clean:
	rm -rf build dist
