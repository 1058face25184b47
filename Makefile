# A thin layer over CMake and CTest.
#
#   make                    builds the library, the program and the examples
#   make demo [TEXT=file]   trains a small model on several ranks, then times all-reduce
#   make deps               installs what `test`, `lint` and `format` need
#   make test [TESTS=regex] runs the tests, or those whose names match
#   make test-slow          runs the slower tests of networks and launchers
#   make gpu-report         runs every test on this machine's GPU, and writes gpu-report.txt
#   make fuzz [SECONDS=n]   builds the fuzz targets with clang, and runs each for that long
#   make lint               checks the format, and runs clang-tidy, shellcheck, ruff and mypy
#   make format             rewrites the code in the project's format
#   make clean              removes the build tree

BUILD ?= build
JOBS ?= $(shell nproc)
CMAKE_FLAGS ?=
CTEST_FLAGS ?=

CONFIGURE = cmake -S . -B "$(BUILD)" $(CMAKE_FLAGS)
# The make that CMake starts gets its own job count, and not this one's flags.
COMPILE = MAKEFLAGS=-s cmake --build "$(BUILD)" --parallel $(JOBS)

.PHONY: all demo deps with-tests test test-slow gpu-report fuzz lint format clean
.NOTPARALLEL:

all:
	$(CONFIGURE)
	$(COMPILE)

demo: all
	sh examples/demo.sh "$(BUILD)" $(if $(TEXT),"$$TEXT")

deps:
	.ci/deps

with-tests:
	$(CONFIGURE) -DROUNDEL_TESTS=ON
	$(COMPILE)

test: with-tests
	ctest --test-dir "$(BUILD)" --parallel $(JOBS) --output-on-failure --no-tests=error \
	    $(if $(TESTS),-R "$$TESTS") $(CTEST_FLAGS)

test-slow: CTEST_FLAGS += -C slow -L slow
test-slow: test

gpu-report:
	JOBS=$(JOBS) MAKE="$(MAKE)" CTEST_FLAGS="$(CTEST_FLAGS)" \
	    tests/gpu_report.sh "$(BUILD)" gpu-report.txt

fuzz:
	JOBS=$(JOBS) tests/fuzz/run.sh "$(BUILD)-fuzz" $(or $(SECONDS),60)

# clang-tidy needs the headers that the build generates.
lint: with-tests
	JOBS=$(JOBS) .ci/lint "$(BUILD)"

format:
	.ci/lint --fix

clean:
	if [ -f "$(BUILD)/CMakeCache.txt" ] && [ ! -f "$(BUILD)/CMakeLists.txt" ]; then \
	    rm -rf "$(BUILD)"; fi
